// A library of two Golang filters, which speaks Envoy's ABI with the standard library alone.
//
// This file has what Envoy calls, and calls.go what the filters call. Together they do the part of Envoy's Go SDK.
package main

/*
#cgo LDFLAGS: -Wl,-unresolved-symbols=ignore-all
#include "abi.h"
*/
import "C"

import (
	"maps"
	"runtime"
	"sync"
	"sync/atomic"
	"unsafe"
)

type status uint64

const (
	running status = iota
	localReply
	proceed
	stopAndBuffer
	stopAndBufferWatermark
	stopNoBuffer
)

// A filter is called for the headers, each piece of data and the trailers, in both directions.
type filter func(*turn) status

var factories = map[string]func(settings) filter{"rag-mcp": newSearch, "puppet": newPuppet}

var (
	configs      sync.Map // of settings, by id
	lastConfigID atomic.Uint64
	liveConfigs  atomic.Int64
	// Only the worker thread uses it, and chainproof starts Envoy with one.
	streams = map[*C.Request]*stream{}
)

type stream struct {
	request *C.Request
	filter  filter
	woken   chan struct{}
}

func main() {}

func read(t C.Text) string { return C.GoStringN(t.start, C.int(t.length)) }

func store(config settings) uint64 {
	id := lastConfigID.Add(1)
	configs.Store(id, config)
	liveConfigs.Add(1)
	return id
}

func load(id uint64) settings {
	config, _ := configs.Load(id)
	return config.(settings)
}

func streamOf(request *C.Request) *stream {
	if streams[request] == nil {
		made := &stream{request, factories[read(request.plugin)](load(uint64(request.config))), make(chan struct{}, 1)}
		runtime.SetFinalizer(made, func(s *stream) { C.envoyGoFilterHttpFinalize(s.request, 0) })
		streams[request] = made
	}
	return streams[request]
}

func (t *turn) run() status {
	t.stream = streamOf(t.side.request)
	defer t.replyToPanic()
	return t.filter(t)
}

//export envoyGoFilterNewHttpPluginConfig
func envoyGoFilterNewHttpPluginConfig(config *C.Config) uint64 {
	parsed := parseSettings([]byte(read(config.encoded)))
	if cause := parsed["refuse"]; cause != "" {
		logError(cause)
		return 0
	}
	return store(parsed)
}

// A child's value goes behind its parent's, so that the result shows each step.
//
//export envoyGoFilterMergeHttpPluginConfig
func envoyGoFilterMergeHttpPluginConfig(name unsafe.Pointer, nameLength, parent, child uint64) uint64 {
	merged := maps.Clone(load(parent))
	for key, value := range load(child) {
		merged[key] += "+" + value
	}
	return store(merged)
}

//export envoyGoFilterDestroyHttpPluginConfig
func envoyGoFilterDestroyHttpPluginConfig(id uint64, _ int) {
	configs.Delete(id)
	liveConfigs.Add(-1)
}

//export envoyGoFilterOnHttpHeader
func envoyGoFilterOnHttpHeader(side *C.Side, isEnd, count, size uint64) uint64 {
	const inTrailers = 6
	t := turn{side: side, part: "headers", isEnd: isEnd == 1, count: count, size: size}
	if side.phase == inTrailers {
		t.part = "trailers"
	}
	return uint64(t.run())
}

//export envoyGoFilterOnHttpData
func envoyGoFilterOnHttpData(side *C.Side, isEnd, buffer, size uint64) uint64 {
	t := turn{side: side, part: "data", isEnd: isEnd == 1, buffer: buffer, size: size}
	return uint64(t.run())
}

//export envoyGoFilterOnHttpLog
func envoyGoFilterOnHttpLog(request *C.Request, kind uint64, side, responseSide *C.Side, count, size uint64) {
	t := turn{side: side, part: "log", count: count, size: size}
	t.run()
}

//export envoyGoFilterOnHttpDestroy
func envoyGoFilterOnHttpDestroy(request *C.Request, _ uint64) {
	close(streams[request].woken)
	delete(streams, request)
}

//export envoyGoRequestSemaDec
func envoyGoRequestSemaDec(request *C.Request) { streams[request].woken <- struct{}{} }

//export envoyGoFilterOnHttpStreamComplete
func envoyGoFilterOnHttpStreamComplete(*C.Request) {}

//export envoyGoFilterCleanUp
func envoyGoFilterCleanUp() {}
