module example.com/golang-filter

go 1.23
