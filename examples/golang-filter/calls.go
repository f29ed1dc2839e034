package main

// #include "abi.h"
import "C"

import (
	"fmt"
	"runtime"
	"unsafe"
)

// One call of a filter. A goroutine may keep it until it continues or replies.
type turn struct {
	*stream
	side  *C.Side
	part  string // headers, data, trailers or log
	isEnd bool
	// Of the headers or of the buffer.
	count, size, buffer uint64
}

// What to do with a buffer or a header.
const (
	replace C.int = iota
	add
	prepend
)

const yield = -6

func start(text string) *C.char { return (*C.char)(unsafe.Pointer(unsafe.StringData(text))) }

func length(text string) C.int { return C.int(len(text)) }

func room(size uint64) *C.char { return (*C.char)(unsafe.Pointer(&make([]byte, size+1)[0])) }

func check(answer C.int) {
	if answer < 0 && answer != yield {
		panic(fmt.Sprint("Envoy answered ", answer))
	}
}

func logError(message string) { C.envoyGoFilterLog(4, start(message), length(message)) }

func (t *turn) isResponse() bool { return t.side.is_response == 1 }

// Does the work in a goroutine, and goes on with the status that it gives.
func (t *turn) later(work func() status) status {
	go func() {
		defer t.replyToPanic()
		if status := work(); status != localReply {
			check(C.envoyGoFilterHttpContinue(t.side, C.int(status)))
		}
		runtime.KeepAlive(t.stream)
	}()
	return running
}

func (t *turn) replyToPanic() {
	if cause := recover(); cause != nil {
		details := fmt.Sprint(cause)
		C.envoyGoFilterHttpSendPanicReply(t.side, start(details), length(details))
	}
}

func (t *turn) reply(code int, body, contentType string) status {
	const permissionDenied = 7
	const details = "from_go"
	var pinner runtime.Pinner
	defer pinner.Unpin()
	var headers []C.Text
	for _, text := range []string{"content-type", contentType} {
		pinner.Pin(start(text))
		headers = append(headers, C.Text{start(text), C.uint64_t(len(text))})
	}
	check(C.envoyGoFilterHttpSendLocalReply(
		t.side, C.int(code), start(body), length(body), &headers[0], 2, permissionDenied, start(details), length(details)))
	return localReply
}

// Call it before changing any.
func (t *turn) headers() map[string]string {
	texts := make([]C.Text, 2*t.count)
	bytes := room(t.size)
	check(C.envoyGoFilterHttpCopyHeaders(t.side, &texts[0], bytes))
	headers := map[string]string{}
	for i := 0; i < len(texts); i += 2 {
		headers[read(texts[i])] = read(texts[i+1])
	}
	runtime.KeepAlive(bytes)
	return headers
}

// Among the trailers, it writes one of those.
func (t *turn) writeHeader(action C.int, name, value string) {
	if t.part == "trailers" {
		check(C.envoyGoFilterHttpSetTrailer(t.side, start(name), length(name), start(value), length(value), action))
	} else {
		check(C.envoyGoFilterHttpSetHeaderHelper(t.side, start(name), length(name), start(value), length(value), action))
	}
}

func (t *turn) removeHeader(name string) {
	check(C.envoyGoFilterHttpRemoveHeader(t.side, start(name), length(name)))
}

// Call it before changing the data.
func (t *turn) data() string {
	bytes := room(t.size)
	check(C.envoyGoFilterHttpGetBuffer(t.side, C.uint64_t(t.buffer), bytes))
	return C.GoStringN(bytes, C.int(t.size))
}

func (t *turn) writeData(action C.int, data string) {
	check(C.envoyGoFilterHttpSetBufferHelper(t.side, C.uint64_t(t.buffer), start(data), length(data), action))
}

func (t *turn) addData(data string) {
	check(C.envoyGoFilterHttpAddData(t.side, start(data), length(data), true))
}

func (t *turn) injectData(data string) {
	check(C.envoyGoFilterHttpInjectData(t.side, start(data), length(data)))
}

// Waits for the answer if Envoy's worker thread has to give it.
func (s *stream) ask(question func(value **C.char, size *C.int) C.int) string {
	var value *C.char
	var size C.int
	if question(&value, &size) == yield {
		<-s.woken
	}
	return C.GoStringN(value, size)
}

func (s *stream) property(path string) string {
	lateAnswer := new(C.int)
	defer runtime.KeepAlive(lateAnswer)
	return s.ask(func(value **C.char, size *C.int) C.int {
		return C.envoyGoFilterHttpGetStringProperty(s.request, start(path), length(path), value, size, lateAnswer)
	})
}

func (s *stream) metadata(space string) settings {
	return parseStruct([]byte(s.ask(func(value **C.char, size *C.int) C.int {
		return C.envoyGoFilterHttpGetDynamicMetadata(s.request, start(space), length(space), value, size)
	})))
}

func (s *stream) setMetadata(space, key, text string) {
	value := stringValue(text)
	check(C.envoyGoFilterHttpSetDynamicMetadata(
		s.request, start(space), length(space), start(key), length(key), start(value), length(value)))
}

func (s *stream) filterState(key string) string {
	return s.ask(func(value **C.char, size *C.int) C.int {
		return C.envoyGoFilterHttpGetStringFilterState(s.request, start(key), length(key), value, size)
	})
}

func (s *stream) setFilterState(key, value string) {
	check(C.envoyGoFilterHttpSetStringFilterState(s.request, start(key), length(key), start(value), length(value), 0, 0, 0))
}

func (s *stream) clearRoute() { check(C.envoyGoFilterHttpClearRouteCache(s.request, false)) }

func (s *stream) drainConnection() { C.envoyGoFilterHttpSetDrainConnectionUponCompletion(s.request) }
