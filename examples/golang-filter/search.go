package main

import (
	"fmt"
	"strings"
)

// rag-mcp answers a search itself, from a goroutine, and trusts that an earlier filter has let the caller in.
func newSearch(config settings) filter {
	return func(t *turn) status {
		if t.part != "headers" || t.isResponse() {
			return proceed
		}
		_, query, isSearch := strings.Cut(t.headers()[":path"], "/search?q=")
		if !isSearch {
			return proceed
		}
		return t.later(func() status {
			return t.reply(200, fmt.Sprintf(`{"index":%q,"found":%q}`, config["index"], query), "application/json")
		})
	}
}
