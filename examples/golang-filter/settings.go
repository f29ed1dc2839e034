package main

import "encoding/binary"

// The strings of a google.protobuf.Struct.
type settings map[string]string

const stringValueField = 3

// The fields of a protobuf message that has only strings and messages, by number.
func fields(message []byte) map[byte][][]byte {
	found := map[byte][][]byte{}
	for len(message) > 0 {
		size, width := binary.Uvarint(message[1:])
		number, rest := message[0]>>3, message[1+width:]
		found[number] = append(found[number], rest[:size])
		message = rest[size:]
	}
	return found
}

func field(message []byte, number byte) []byte {
	for _, value := range fields(message)[number] {
		return value
	}
	return nil
}

// From a TypedStruct in an Any. Both have their value in the second field.
func parseSettings(config []byte) settings { return parseStruct(field(field(config, 2), 2)) }

func parseStruct(message []byte) settings {
	parsed := settings{}
	for _, entry := range fields(message)[1] {
		parsed[string(field(entry, 1))] = string(field(field(entry, 2), stringValueField))
	}
	return parsed
}

// As a google.protobuf.Value.
func stringValue(text string) string {
	return string(binary.AppendUvarint([]byte{stringValueField<<3 | 2}, uint64(len(text)))) + text
}
