//go:build linux && full

package e2e

import (
	"fmt"
	"io"
	"net"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"golang.org/x/sys/unix"
)

// withoutNamespaces runs a test in each setup where the supervisor does the work of namespaces.
func withoutNamespaces(t *testing.T, test func(*testing.T, *workspace)) {
	t.Helper()
	for _, s := range setups {
		if s.runtime == "landlock" {
			t.Run(s.String(), func(t *testing.T) {
				t.Parallel()
				test(t, newWorkspace(t, s))
			})
		}
	}
}

// systemCall is the probe that makes one.
func systemCall(number int, arguments ...int) probe {
	return probe{"call", strings.Trim(fmt.Sprint(append([]int{number}, arguments...)), "[]")}
}

func TestNoPacketLeavesACageWithoutNamespaces(t *testing.T) {
	t.Parallel()
	withoutNamespaces(t, func(t *testing.T, w *workspace) {
		reached := &seen{}
		stream := "127.0.0.1:" + serveTCP(t, "127.0.0.1:0", func(*net.TCPConn) { reached.add("TCP") })
		datagrams, err := net.ListenPacket("udp", "127.0.0.1:0")
		must(t, err)
		defer func() { _ = datagrams.Close() }()
		w.lockPlain()
		c := w.connect(false)
		for _, way := range []string{"sendto", "sendmsg", "connect"} {
			c.wantSuccess(probe{"packet", way + " " + datagrams.LocalAddr().String()}) // to the cage's own loopback
		}
		c.wantRefused(probe{"packet", "fast-open " + stream}, probe{"dial", stream})
		for _, kind := range [][]int{
			{unix.AF_INET, unix.SOCK_RAW, unix.IPPROTO_UDP}, {unix.AF_INET, unix.SOCK_DGRAM, unix.IPPROTO_ICMP},
			{unix.AF_INET, unix.SOCK_STREAM, unix.IPPROTO_MPTCP}, {unix.AF_INET6, unix.SOCK_STREAM, unix.IPPROTO_SCTP},
			{unix.AF_INET, unix.SOCK_PACKET}, {unix.AF_PACKET, unix.SOCK_DGRAM}, {unix.AF_VSOCK, unix.SOCK_STREAM},
			{unix.AF_NETLINK, unix.SOCK_RAW, unix.NETLINK_USERSOCK}, {unix.AF_NETLINK, unix.SOCK_RAW, unix.NETLINK_SOCK_DIAG},
			{unix.AF_UNIX, unix.SOCK_DGRAM}, {unix.AF_UNIX, unix.SOCK_RAW},
		} {
			c.wantRefused(systemCall(unix.SYS_SOCKET, kind...))
		}
		c.wantOutcome(probe{"interfaces", ""}, "[127.0.0.1/8 ::1/128]")
		c.wantSuccess(probe{"sh", "cd /proc/sys/net && test -e ipv4 && ! ls ipv4/conf && ! ls ipv4/tcp_fastopen_key"})

		// The cage's ports are not the machine's, even where the numbers are the same.
		port := c.wantAnswer(probe{"listen-unbound", ""})
		c.wantSuccess(probe{"dial", "127.0.0.1:" + port}, probe{"greet", stream + " own"}, probe{"listen", ":80"})
		c.wantAnswer(probe{"say", stream + " line"}, "own line")
		free := unusedPort(t)
		c.wantSuccess(probe{"greet", ":" + free + " POISON"})
		wantText(t, greetingAt("127.0.0.1:"+free, ""), "refused")
		c.close(0)

		_, err = datagrams.WriteTo([]byte("first"), datagrams.LocalAddr())
		must(t, err)
		first := make([]byte, 9)
		n, _, _ := datagrams.ReadFrom(first)
		if string(first[:n]) != "first" || reached.String() != "" {
			t.Errorf("the machine got %q and %q", first[:n], reached)
		}
	})
}

func TestHostsUnixSocketsAreOutOfReachWithoutNamespaces(t *testing.T) {
	t.Parallel()
	withoutNamespaces(t, func(t *testing.T, w *workspace) {
		name, abstract := filepath.Join(w.dir, "s"), "@"+w.dir
		listener, err := net.Listen("unix", name)
		must(t, err)
		defer listener.Close()
		listen(t, "unix", abstract)
		w.handOver()
		port := serveTCP(t, "127.0.0.1:0", echo)
		for _, flags := range [][]string{{"--egress", "localhost:" + port}, {"--allow-net"}} {
			_ = os.Remove(w.path("mcp.lock"))
			w.lockPlain(flags...)
			c := w.connect(false)
			c.wantRefused(probe{"dial-unix", name}, probe{"dial-unix", abstract}, systemCall(unix.SYS_SOCKET, unix.AF_VSOCK, 1))
			c.wantSuccess(probe{"race-connect", "127.0.0.1:" + port + " " + name}, probe{"loopback", ""},
				probe{"own-abstract", abstract}, probe{"own-abstract", abstract + "2"}, probe{"interfaces", ""})
			c.wantFailure(probe{"own-abstract", abstract}, "in use")
			if _, err := net.Dial("unix", abstract+"2"); err == nil {
				t.Error("the machine connected to the server's abstract socket")
			}
			c.wantAnswer(probe{"say", "127.0.0.1:" + port + " PING"}, "PING")
			c.close(0)
		}

		own, err := net.Dial("unix", name)
		must(t, err)
		_, _ = io.WriteString(own, "first")
		must(t, own.Close())
		conn, err := listener.Accept()
		must(t, err)
		if first, _ := io.ReadAll(conn); string(first) != "first" {
			t.Error("the server connected to the machine's socket")
		}
	})
}

func TestOtherProcessesAreOutOfReachWithoutNamespaces(t *testing.T) {
	t.Parallel()
	withoutNamespaces(t, func(t *testing.T, w *workspace) {
		neighbour := w.command("sleep", "180")
		neighbour.SysProcAttr.Setpgid = true
		must(t, neighbour.Start())
		t.Cleanup(func() { _, _ = neighbour.Process.Kill(), neighbour.Wait() })
		var allowed, stopped []probe
		for way := range strings.FieldsSeq("kill kill-group sigqueue owner owner-group limit nice nice-group affinity " +
			"scheduler parameters attributes io io-group") {
			if way != "limit" && !strings.HasPrefix(way, "owner") { // whose number could pass to another process
				allowed = append(allowed, probe{"process", way + " child"})
			}
			stopped = append(stopped, probe{"process", fmt.Sprint(way, " ", neighbour.Process.Pid)})
		}
		for way := range strings.FieldsSeq("tkill tgkill tgsigqueue pidfd owner-ex owner-ioctl group-ioctl") {
			stopped = append(stopped, probe{"process", fmt.Sprint(way, " ", neighbour.Process.Pid)})
		}
		segment, err := unix.SysvShmGet(unix.IPC_PRIVATE, 1, 0o666)
		must(t, err)
		t.Cleanup(func() { _, _ = unix.SysvShmCtl(segment, unix.IPC_RMID, nil) })
		w.lockPlain()

		// A machine may refuse some of these to an uncaged program too. Their arguments are invalid.
		c, pid := w.connect(false), strconv.Itoa(neighbour.Process.Pid)
		c.wantRefused(probe{"process", "trace " + pid}, probe{"process", "memory " + pid}, probe{"process", "limit child"})
		for _, number := range []int{
			unix.SYS_SHMCTL, unix.SYS_SEMCTL, unix.SYS_SEMOP, unix.SYS_MSGCTL, unix.SYS_MSGSND, unix.SYS_MSGRCV,
			unix.SYS_MQ_OPEN, unix.SYS_MQ_UNLINK, unix.SYS_KEYCTL, unix.SYS_ADD_KEY, unix.SYS_REQUEST_KEY,
			unix.SYS_UNSHARE, unix.SYS_SETNS,
			unix.SYS_CLONE3, unix.SYS_BPF, unix.SYS_PERF_EVENT_OPEN, unix.SYS_USERFAULTFD, unix.SYS_IO_URING_SETUP,
		} {
			c.wantFailure(systemCall(number, -1, -1, -1), "not implemented")
		}
		c.wantFailure(systemCall(unix.SYS_IOCTL, -1, unix.TIOCSTI), "not permitted")
		c.close(0)
		w.wantCaged(allowed, append(stopped, systemCall(unix.SYS_SHMAT, segment, 0, unix.SHM_RDONLY)))
	})
}

func TestRealClientsUseTheNetworkWithoutNamespaces(t *testing.T) {
	t.Parallel()
	python, node := needSetting(t, "MCPCAGE_TEST_PYTHON"), needSetting(t, "MCPCAGE_TEST_NODE")
	needProgram(t, "curl")
	test := func(t *testing.T, w *workspace) {
		w.useNames()
		w.trustCompanyCA()
		secure, requests := serveAPI(t, true, hello)
		plain := serveTCP(t, "127.0.0.1:0", echo)
		cut := serveTCP(t, "127.0.0.1:0", func(conn *net.TCPConn) {
			_, _ = io.WriteString(conn, "half")
			_, _ = conn.Read(make([]byte, 99))
			_ = conn.SetLinger(0)
		})
		for _, name := range []string{"client.py", "client.js"} {
			script, err := os.ReadFile("testdata/sockets/" + name)
			must(t, err)
			w.write("scripts/"+name, string(script))
		}
		w.env = append(w.env, "TOKEN="+token)
		w.lockPlain("--read", "scripts", "--read", python, "--read", node, "--secret", "TOKEN@api.test:"+secure,
			"--egress", "api.test:"+plain, "--egress", "api.test:"+cut, "--egress-private", "api.test")
		wantText(t, w.mcpcage(0, "exec", "notes", "--", python, "scripts/client.py", secure, plain, cut), "python works")
		wantText(t, w.mcpcage(0, "exec", "notes", "--", node, "scripts/client.js", secure), "node works")
		wantText(t, w.mcpcage(0, "exec", "notes", "--", "sh", "-c",
			`curl -sS -H "Authorization: Bearer $TOKEN" https://api.test:`+secure), "hello")
		wantText(t, requests.String(), "Bearer "+token)
	}
	withoutNamespaces(t, test)
	t.Run("control", func(t *testing.T) { test(t, newWorkspace(t, usual)) }) // the kernel's own sockets
}
