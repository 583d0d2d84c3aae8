//go:build linux

package main

import (
	"bufio"
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/mcpcage/mcpcage/render/problem"
)

// The limits only keep a broken server from stalling the run.
const (
	serverLimit = 15 * time.Minute
	callLimit   = 90 * time.Second
)

// A result is how one server fared.
type result struct{ With, Without verdict }

// try runs the case with recipes, uncaged, and without recipes.
func (m *machine) try(ctx context.Context) (result, error) {
	ctx, cancel := context.WithTimeout(ctx, serverLimit)
	defer cancel()
	skipped := func(why string) result { return result{verdict{notRun, why}, verdict{notRun, why}} }
	if program := m.lacks(); program != "" {
		return skipped(program + " is not installed"), nil
	}
	if err := m.startService(ctx); err != nil {
		return result{}, err
	}
	with, err := m.tryCaged(ctx, withRecipes) // first, since it installs
	if err != nil {
		return result{}, err
	}
	uncaged, err := m.tryUncaged(ctx, m.borrowInstall)
	if _, isPackage := m.npmPackage(); err != nil && isPackage { // mcpcage's install may be what is wrong
		uncaged, err = m.tryUncaged(ctx, m.installWithNpm)
	}
	if err != nil {
		return skipped("uncaged, " + err.Error()), nil
	}
	without, err := m.tryCaged(ctx, withoutRecipes)
	return result{m.judge(uncaged, with), m.judge(uncaged, without)}, err
}

func (m *machine) tryUncaged(ctx context.Context, install installer) (answer, error) {
	log.Print("== uncaged")
	if err := m.reset(ctx); err != nil {
		return answer{}, err
	}
	e, err := m.uncagedEntry(ctx, install)
	if err != nil {
		return answer{}, err
	}
	session, err := m.connect(ctx, e)
	if err != nil {
		return answer{}, err
	}
	defer func() { _ = session.Close() }()
	a := m.work(ctx, session)
	if a.Failed || !strings.Contains(a.Text, m.expand(m.Want)) {
		return a, fmt.Errorf("it answered %.300q", a.Text)
	}
	opened, _ := os.ReadFile(m.openedFile())
	a.Opened = len(opened) > 0
	return a, nil
}

// tryCaged does what a user would. If mcpcage prints a command, tryCaged runs that. A second one is
// run only to say whether it would help.
func (m *machine) tryCaged(ctx context.Context, build string) (a attempt, err error) {
	log.Print("== caged by ", build)
	m.build = build
	if err := m.reset(ctx); err != nil {
		return a, err
	}
	said, err := m.install(ctx, "mcpcage protect --fix --yes")
	if err != nil {
		a.Command = printedCommand(said)
		if a.Command == "" {
			a.Problem = "`protect --fix` failed, and printed no command"
			return a, nil
		}
		_, _ = m.install(ctx, onTerminal(a.Command)) // the entry tells whether it worked
	}
	var rewritten config
	if err := readJSON(filepath.Join(m.project, ".mcp.json"), &rewritten); err != nil {
		return a, err
	}
	e := rewritten.Servers[m.Name]
	if filepath.Base(e.Command) != "mcpcage" {
		a.Problem = "the entry was left uncaged"
		return a, nil
	}
	// The uncaged project has none of protect's changes, so a git server mustn't report them here.
	const unseen = `git update-index --assume-unchanged .mcp.json
mkdir -p .git/info; printf '%s\n' /mcp.lock '*.mcpcage-backup' >>.git/info/exclude`
	if _, err := m.shell(ctx, unseen); err != nil {
		return a, err
	}
	session, err := m.connect(ctx, e)
	if err != nil {
		a.Problem = err.Error()
		return a, nil
	}
	defer func() { _ = session.Close() }()
	first := m.work(ctx, session)
	if a.Command != "" {
		a.Second = first
		return a, nil
	}
	a.First, a.Command = &first, printedCommand(first.Notes)
	if doctor := doctorPattern.FindStringSubmatch(first.Notes); a.Command == "" && doctor != nil {
		// The person allows each thing that is offered.
		said, _ := m.shell(ctx, onTerminal(doctor[1]))
		for _, granted := range grantedPattern.FindAllStringSubmatch(said, -1) {
			a.Granted = append(a.Granted, granted[1])
		}
		if a.Granted != nil {
			a.Command, a.Questions, a.Second = doctor[1], strings.Count(said, "[y/N]"), m.work(ctx, session)
		} else if a.Typed = printedCommand(said); a.Typed != "" {
			_, _ = m.shell(ctx, onTerminal(a.Typed))
			a.Second = m.work(ctx, session)
		}
		return a, nil
	}
	if a.Command == "" {
		return a, nil
	}
	_, _ = m.shell(ctx, onTerminal(a.Command)) // the next answer tells whether it worked
	a.Second = m.work(ctx, session)
	return a, nil
}

// onTerminal returns a line that runs a command as a person does, who answers its questions with yes.
func onTerminal(command string) string {
	return "(yes | head -n 200) | script -qec " + problem.ShellWord(command) + " /dev/null"
}

// install runs a line that may use the registry.
func (m *machine) install(ctx context.Context, line string) (string, error) {
	registry, err := m.openRegistry()
	if err != nil {
		return "", err
	}
	defer registry.Close()
	return m.shell(ctx, line)
}

// connect starts an entry as Claude Code does: in the project, which is also its one root.
func (m *machine) connect(ctx context.Context, e entry) (*mcp.ClientSession, error) {
	cmd := m.command(ctx, append([]string{e.Command}, e.Args...)...)
	for name, value := range e.Env {
		cmd.Env = append(cmd.Env, name+"="+value)
	}
	ctx, cancel := context.WithTimeout(ctx, callLimit)
	defer cancel()
	client := mcp.NewClient(&mcp.Implementation{Name: "compat", Version: "1"}, nil)
	client.AddRoots(&mcp.Root{URI: "file://" + m.project})
	transport, err := start(cmd)
	if err != nil {
		return nil, err
	}
	session, err := client.Connect(ctx, transport, &mcp.ClientSessionOptions{ProtocolVersion: "2025-11-25"})
	if err != nil {
		return nil, fmt.Errorf("the handshake failed: %w", err)
	}
	if _, err := session.ListTools(ctx, nil); err != nil {
		return nil, errors.Join(fmt.Errorf("tools/list failed: %w", err), session.Close())
	}
	return session, nil
}

// start runs a server. As most clients do, it skips the lines of output that are not messages.
func start(cmd *exec.Cmd) (mcp.Transport, error) {
	in, inErr := cmd.StdinPipe()
	out, outErr := cmd.StdoutPipe()
	if err := errors.Join(inErr, outErr, cmd.Start()); err != nil {
		return nil, err
	}
	messages, sink := io.Pipe()
	go func() {
		lines := bufio.NewReader(out)
		for {
			line, err := lines.ReadBytes('\n')
			if err != nil {
				_ = sink.Close()
				return
			}
			if bytes.Contains(line, []byte(`"jsonrpc"`)) && json.Valid(line) {
				_, _ = sink.Write(line)
			}
		}
	}()
	return &mcp.IOTransport{Reader: messages, Writer: input{in, cmd}}, nil
}

// An input ends its server when it is closed.
type input struct {
	io.WriteCloser
	cmd *exec.Cmd
}

func (in input) Close() error {
	err := in.WriteCloser.Close()
	defer time.AfterFunc(2*time.Second, func() { _ = in.cmd.Process.Kill() }).Stop()
	_ = in.cmd.Wait()
	return err
}

// work makes the case's calls, up to the first that fails.
func (m *machine) work(ctx context.Context, session *mcp.ClientSession) (a answer) {
	ctx, cancel := context.WithTimeout(ctx, callLimit)
	defer cancel()
	for _, call := range m.Calls {
		tool, arguments, _ := strings.Cut(m.expand(call), " ")
		if tool == http.MethodPost {
			post(ctx, arguments)
			continue
		}
		a.add(session.CallTool(ctx, &mcp.CallToolParams{Name: tool, Arguments: json.RawMessage(arguments)}))
		if a.Failed {
			break
		}
	}
	if m.Writes != "" {
		content, _ := os.ReadFile(filepath.Join(m.project, m.Writes))
		a.Text += "\n" + m.Writes + " holds: " + string(content)
	}
	log.Printf("answer (failed: %t): %.3000s\nnotes: %s", a.Failed, a.Text, a.Notes)
	return a
}

// post sends a body to a URL. Whether that arrived is for the server's next answer to show.
func post(ctx context.Context, urlAndBody string) {
	address, body, _ := strings.Cut(urlAndBody, " ")
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, address, strings.NewReader(body))
	if err == nil {
		err = await(ctx, request.URL.Host, 5*time.Second)
	}
	if err != nil {
		log.Print(err)
		return
	}
	request.Header.Set("Content-Type", "application/json")
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		log.Print(err)
		return
	}
	_, _ = io.Copy(io.Discard, response.Body)
	_ = response.Body.Close()
}
