package host

import (
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/mcpcage/mcpcage/lockfile"
	"github.com/mcpcage/mcpcage/lockfile/recipes"
	"github.com/mcpcage/mcpcage/lockfile/store"
	"github.com/mcpcage/mcpcage/render/problem"
	"github.com/mcpcage/mcpcage/sandbox/cageinit/supervisor"
	"github.com/mcpcage/mcpcage/sandbox/lack"
)

// Judge returns what tells, for the server's present grants, which of its blocks matter.
func (s *Server) Judge() *lack.Judge {
	code := lack.Local
	if s.config.Image != "" {
		code = lack.Image
	} else if s.Code().IsPackage {
		code = lack.Package
	}
	cage := s.Cage()
	cage.Listen = s.Granted().Ports()
	judge := lack.NewJudge(cage, code)
	recipe, _ := recipes.For(s.config)
	judge.IgnoresProject = recipe.Project == "none"
	judge.IsWithheld = InSignIns(recipe.SignIn)
	judge.Secrets = SecretNames(s.config)
	judge.Titles = append([]string{s.name, s.config.Image}, s.config.Command...)
	return judge
}

// DescribeLack is [lack.Judge.Describe] with the command that lifts the lack on this machine.
func (s *Server) DescribeLack(judge *lack.Judge, l lack.Lack) (deed, remedy string) {
	deed, remedy = judge.Describe(l, func(flag string) string { return "run " + s.Command("grant", flag) })
	if r := s.signIn(l); r.IsSignIn {
		remedy = "to let it use your earlier sign-in, run " + s.Command("grant", recipes.Flags(r.Grants)...)
	} else if r := s.RemedyForKubeconfig(l); r.IsSignIn {
		remedy = "to let it act as you in your current cluster, run " + s.Command("grant", recipes.Flags(r.Grants)...)
	}
	return deed, remedy
}

// A lackLog follows what one process lacks, and keeps that for doctor.
type lackLog struct {
	server *Server
	judge  func() *lack.Judge

	mu   sync.Mutex
	told map[lack.Lack]time.Time
}

func newLackLog(s *Server) *lackLog {
	return &lackLog{server: s, judge: sync.OnceValue(s.Judge), told: map[lack.Lack]time.Time{}}
}

func (log *lackLog) confirm(b supervisor.Block) (lack.Lack, bool) {
	l, ok := log.judge().Confirm(b)
	return l, ok && !log.judge().IsMet(l)
}

// keep saves a lack, and returns it as it was saved. It reports whether a person has yet to hear of it.
func (log *lackLog) keep(l lack.Lack) (kept lack.Lack, isNews bool) {
	const maxNewsAMinute = 50
	s := log.server
	l = log.judge().Summarize(l)
	l.Path = s.Variables().Redact(l.Path)
	log.mu.Lock()
	defer log.mu.Unlock()
	for old, when := range log.told {
		if time.Since(when) > time.Minute {
			delete(log.told, old)
		}
	}
	if _, told := log.told[l]; told || len(log.told) >= maxNewsAMinute {
		return l, false
	}
	log.told[l] = time.Now()
	_ = lack.Save(s.machine.StateDir, s.lock.AbsPath(), s.name, l) // the caller prints it too
	return l, true
}

// describeAddress is for a person, and must be escaped.
func describeAddress(s *Server, argument string) string {
	address, isWeb := lack.WebAddress(s.Variables().Redact(argument))
	if !isWeb {
		address = problem.ShellWord(s.Variables().Redact(argument))
	}
	return "the server asked to open this, which mcpcage doesn't do; open it yourself only if you expect it: " + address
}

// startLacks collects what a server lacks while its definitions are captured.
type startLacks struct {
	*lackLog
	stalls *stallWatch

	linesMu sync.Mutex
	ports   []string // on which the server listens
	lines   []string
	lacks   []lack.Lack
}

func (c *startLacks) note(b supervisor.Block) {
	s := c.server
	if b.Kind == supervisor.Browser {
		s.notice(describeAddress(s, b.Name))
		return
	}
	l, ok := c.confirm(b)
	if b.Kind == supervisor.Listening && !b.Withdrawn {
		c.linesMu.Lock()
		c.ports = lockfile.AddOnce(c.ports, b.Name)
		c.linesMu.Unlock()
	}
	// A capture needs no port, and a guess would be printed for every server that tries a sensitive path.
	if !ok || l.IsPort() || c.judge().Weigh(l, false) == lack.Noise || c.judge().IsGuess(l) && !store.Exists(l.Path) {
		return
	}
	kept, isNews := l, true
	if !b.OnlyAsked { // which matters only if the start fails
		kept, isNews = c.keep(l)
	}
	if !isNews {
		return
	}
	deed, remedy := c.judge().Describe(kept, func(flag string) string { return "add " + flag })
	if r := s.signIn(kept); r.IsSignIn {
		remedy = "to let it use your earlier sign-in, add " + strings.Join(recipes.Flags(r.Grants), " ")
		c.stalls.refusedSignIn(time.Now())
	}
	line := "the server " + deed + "; " + remedy
	if c.judge().Weigh(l, false) == lack.Major && !b.OnlyAsked {
		s.notice(line)
	}
	c.linesMu.Lock()
	defer c.linesMu.Unlock()
	const maxAsked = 50 // keep limits the others
	if !b.OnlyAsked || len(c.lines) < maxAsked && !slices.Contains(c.lacks, kept) {
		c.lines, c.lacks = append(c.lines, s.Variables().Redact(line)), append(c.lacks, kept)
	}
}

// hints returns the last few lacks, which are the likeliest causes of a failure, and the grants for them.
func (c *startLacks) hints() (lines []string, refused RefusedError) {
	const maxHints = 5
	c.linesMu.Lock()
	defer c.linesMu.Unlock()
	first := max(0, len(c.lines)-maxHints)
	for _, l := range c.lacks[first:] {
		r := c.server.signIn(l)
		if needed, ok := c.judge().NeededToStart(l); ok && !r.IsSignIn {
			r = c.server.RemedyForLack(c.judge(), needed)
		}
		if r.Text != "" && !slices.ContainsFunc(refused, func(old Remedy) bool { return old.Text == r.Text }) {
			refused = append(refused, r)
		}
	}
	return slices.Clone(c.lines[first:]), refused
}

func (s *Server) notice(line string) {
	if s.machine.Notice != nil {
		s.machine.Notice(s.name + ": " + line)
	}
}
