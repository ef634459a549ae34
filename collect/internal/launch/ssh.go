package launch

import (
	"cmp"
	"os"
	"path"
	"strings"
	"time"
)

// SSH returns the route over the user's own ssh.
func SSH() Route { return sshAs("") }

func sshAs(group string) Route {
	return Route{Transport: ssh{group: group}, Parallel: 64, Limit: 20 * time.Second}
}

// UseShell puts the user's own command in the place of ssh.
func (f *Fleet) UseShell(command string) {
	for i, route := range f.routes {
		if plain, ok := route.Transport.(ssh); ok {
			f.routes[i].Transport = ssh{command, plain.group}
		}
	}
}

type ssh struct {
	command string // for the shell, if it is not plain ssh
	group   string // of the job, if that is known
}

func (s ssh) Name() string {
	program, _, _ := strings.Cut(strings.TrimSpace(s.command), " ")
	return path.Base(cmp.Or(program, "ssh"))
}

func (ssh) Groups(hosts []string) [][]string { return singly(hosts) }

func (s ssh) Command(hosts []string, agent Agent, _ time.Duration) []string {
	args := []string{hosts[0], commandLine(inGroup(s.group, agent.script(hosts[0])))}
	if s.Name() == "ssh" {
		args = append([]string{"-T", "-x", "-a", "-o", "BatchMode=yes", "-o", "ConnectTimeout=5", "-o", "ServerAliveInterval=5", "--"}, args...)
	}
	if s.command == "" {
		return append([]string{"ssh"}, args...)
	}
	// It may name files in the user's folder, and may wrap an ssh that would ask in a window.
	folder, _ := os.Getwd() // without one, it runs in /
	return append([]string{"/bin/sh", "-c", `cd "$1" 2>/dev/null; shift; export SSH_ASKPASS_REQUIRE=never; ` + s.command + ` "$@"`, "sh", folder}, args...)
}

func commandLine(argv []string) string {
	words := make([]string, len(argv))
	for i, word := range argv {
		words[i] = quote(word)
	}
	return strings.Join(words, " ")
}

// quote makes one word for the user's login shell, be it sh, csh or fish.
func quote(word string) string {
	return "'" + strings.NewReplacer(`'`, `'\''`, `!`, `'\!'`, `\`, `'\\'`).Replace(word) + "'"
}

func (ssh) Judge(stderr string, _ bool) Sign {
	switch {
	case containsAny(stderr, "Permission denied", "Access denied", "Connection refused", "Host key", "Connection closed", "banner exchange"):
		return Alive
	case containsAny(stderr, "timed out", "No route to host", "Host is down"):
		return NoAnswer
	}
	return NoSign
}
