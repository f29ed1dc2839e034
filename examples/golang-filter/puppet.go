package main

import (
	"fmt"
	"net"
	"os"
	"strconv"
	"strings"
	"sync/atomic"
)

var (
	puppetsMade atomic.Int64
	lastLogged  string
)

var stops = map[string]status{"buffer": stopAndBuffer, "watermark": stopAndBufferWatermark, "drop": stopNoBuffer}

// puppet does what the request's headers tell it, so that a scenario can try each call of the ABI.
//
// The header on-PART, or on-response-PART, holds the steps for that part. Spaces separate the steps, and colons the words
// of one. What a step finds out goes into the header x-found.
type puppet struct {
	config settings
	orders map[string]string
}

func newPuppet(config settings) filter {
	puppetsMade.Add(1)
	p := puppet{config: config}
	return func(t *turn) status {
		name := "on-" + t.part
		if t.isResponse() {
			name = "on-response-" + t.part
		} else if t.part == "headers" {
			p.orders = t.headers()
		}
		return p.play(t, strings.Fields(p.orders[name]))
	}
}

func (p *puppet) play(t *turn, steps []string) status {
	for i, step := range steps {
		words := append(strings.SplitN(step, ":", 3), "", "")
		verb, first, second := words[0], words[1], words[2]
		switch {
		case verb == "later":
			return t.later(func() status { return p.play(t, steps[i+1:]) })
		case verb == "reply":
			code, _ := strconv.Atoi(first)
			return t.reply(code, second, "text/x-puppet")
		case verb == "find":
			t.writeHeader(add, "x-found", p.find(t, first, second))
		case stops[verb] == running:
			act(t, verb, first, second)
		case !t.isEnd:
			return stops[verb]
		}
	}
	return proceed
}

func act(t *turn, verb, first, second string) {
	switch verb {
	case "set":
		t.writeHeader(replace, first, second)
	case "add":
		t.writeHeader(add, first, second)
	case "remove":
		t.removeHeader(first)
	case "shout":
		t.writeData(replace, strings.ToUpper(t.data()))
	case "replace":
		t.writeData(replace, first)
	case "append":
		t.writeData(add, first)
	case "prepend":
		t.writeData(prepend, first)
	case "add-data":
		t.addData(first)
	case "inject":
		t.injectData(first)
	case "reroute":
		t.clearRoute()
	case "set-metadata":
		t.setMetadata("puppet", first, second)
	case "set-state":
		t.setFilterState(first, second)
	case "remember":
		lastLogged = t.headers()[":path"] + " " + t.property("response.code")
	case "drain":
		t.drainConnection()
	case "crash":
		go panic(first)
		select {}
	default:
		panic("no step is called " + verb)
	}
}

func (p *puppet) find(t *turn, what, name string) string {
	switch what {
	case "config":
		return p.config[name]
	case "property":
		return t.property(name)
	case "metadata":
		return t.metadata("puppet")[name]
	case "state":
		return t.filterState(name)
	case "size":
		return fmt.Sprint(t.size)
	case "remembered":
		return lastLogged
	case "puppets":
		return fmt.Sprint(puppetsMade.Load())
	case "configs":
		return fmt.Sprint(liveConfigs.Load())
	case "process":
		return fmt.Sprint(os.Getpid())
	case "can-read":
		_, err := os.ReadFile(name)
		return fmt.Sprint(err == nil)
	case "can-dial":
		connection, err := net.Dial("tcp", name)
		if err == nil {
			connection.Close()
		}
		return fmt.Sprint(err == nil)
	}
	panic("nothing to find is called " + what)
}
