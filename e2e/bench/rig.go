package main

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"

	"opencodex/e2e/internal/child"
	"opencodex/e2e/internal/fakecursor"
)

// The proxies, in the order of every list of them.
const (
	floor = iota
	product
	original
)

// A subject is a proxy to measure.
type subject struct {
	name, home string
	command    []string
	call       call
	*child.Server
}

// A rig is one workload's processes and their scratch folder.
type rig struct {
	dir      string
	log      *os.File
	running  []*child.Server
	subjects []*subject
}

// open starts the mock provider and readies the subjects, which are not yet running.
func (r *rig) open(o options, w workload) error {
	self, err := os.Executable()
	if err != nil {
		return err
	}
	if r.dir, err = os.MkdirTemp("", "opencodex-bench-"); err != nil {
		return err
	}
	if r.log, err = os.Create(filepath.Join(r.dir, "log")); err != nil {
		return err
	}
	serve := func(role string) (*child.Server, error) {
		return r.start(r.dir, self, "-workload", w.name, "-clients", strconv.Itoa(w.clients), "-tiny="+strconv.FormatBool(o.tiny), role)
	}
	mock, err := serve("mock")
	if err != nil {
		return err
	}
	baseURL := mock.URL + translatedBase
	if w.provider.adapter == cursor().adapter {
		server, err := serve("mock-cursor")
		if err != nil {
			return err
		}
		baseURL = server.URL
	}
	config := encode(object{"defaultProvider": "mock", "websockets": w.websocket, "providers": object{"mock": object{
		"adapter": w.provider.adapter, "baseUrl": baseURL, "apiKey": fakecursor.Token, // the other mocks take any key
		"allowPrivateNetwork": true, "liveModels": false, "models": []string{"coder"},
	}}})

	carried := call{body: w.request(), want: strings.Join(w.answer(), ""), read: w.provider.read}
	translated := call{body: carried.body, want: carried.want, read: w.client.read, websocket: w.websocket}
	r.subjects = []*subject{
		{name: "the floor", command: []string{o.floor, mock.URL}, call: carried},
		{name: "opencodex", command: []string{o.binary, "start", "--port", "0"}, call: translated},
	}
	if o.original != "" && w.targets != nil {
		r.subjects = append(r.subjects, &subject{name: "the original", command: originalCommand(o.original), call: translated})
	}
	for i, s := range r.subjects {
		s.home = filepath.Join(r.dir, strconv.Itoa(i))
		if err := errors.Join(os.Mkdir(s.home, 0o700), os.WriteFile(filepath.Join(s.home, "config.json"), []byte(config), 0o600)); err != nil {
			return err
		}
	}
	return nil
}

func (r *rig) start(home string, command ...string) (*child.Server, error) {
	cmd := exec.Command(command[0], command[1:]...)
	cmd.Dir, cmd.Env = home, []string{"HOME=" + home, "OPENCODEX_HOME=" + home, "PATH=" + os.Getenv("PATH")}
	server, err := child.Start(cmd, r.log)
	if err == nil {
		r.running = append(r.running, server)
	}
	return server, err
}

// blame names the subject that err came through.
func (r *rig) blame(s *subject, err error) error {
	log, _ := os.ReadFile(r.log.Name()) // only a hint
	return fmt.Errorf("through %s: %w\nthe log ends:\n%s", s.name, err, tail(log))
}

func (r *rig) close() (err error) {
	for i := range r.running {
		err = errors.Join(err, r.running[len(r.running)-1-i].Stop())
	}
	return errors.Join(err, r.log.Close(), os.RemoveAll(r.dir))
}
