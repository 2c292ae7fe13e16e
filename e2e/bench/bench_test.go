package main

import (
	"bytes"
	"net/http/httptest"
	"strings"
	"testing"
)

// A proxy that did less than the whole job would look fast, so the checks must catch it.
func TestChecksCatchLostWork(t *testing.T) {
	for _, w := range workloads() {
		server := httptest.NewServer(mock(w))
		t.Cleanup(server.Close)
		want := strings.Join(w.answer(), "")
		stream, err := post(t.Context(), server.Client(), server.URL, w.request())
		if err != nil {
			t.Fatal(err)
		}
		if err := verify(stream, w.provider.read, want); err != nil {
			t.Errorf("%s: the whole reply: %v", w.name, err)
		}
		for fault, broken := range map[string][]byte{
			"an unfinished reply": stream[:bytes.LastIndex(stream, []byte("data:"))],
			"a changed word":      bytes.Replace(stream, []byte("naïve"), []byte("naive"), 1),
		} {
			if verify(broken, w.provider.read, want) == nil {
				t.Errorf("%s: %s passed", w.name, fault)
			}
		}
		if _, err := post(t.Context(), server.Client(), server.URL, bytes.Replace(w.request(), []byte(mark), nil, 1)); err == nil {
			t.Errorf("%s: a request that lost a text passed", w.name)
		}
		if _, err := post(t.Context(), server.Client(), server.URL+translatedBase+"/", []byte(strings.Repeat(mark, w.marks()))); err == nil {
			t.Errorf("%s: a request that was not translated passed", w.name)
		}
	}
}
