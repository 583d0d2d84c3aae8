package canary

// A Layer is one of the mechanisms that a Linux cage is made of. Layers overlap, so no canary need get through when
// one is missing. The self-test therefore checks each layer that a backend claims, directly.
type Layer = string

// The layers. Their names appear in reports.
const (
	MountNamespace    Layer = "mount namespace"
	ProcessNamespace  Layer = "process namespace"
	NetworkNamespace  Layer = "network namespace"
	IPCNamespace      Layer = "IPC namespace"
	HostNameNamespace Layer = "host name namespace"
	CgroupNamespace   Layer = "cgroup namespace"
	UserNamespace     Layer = "user namespace"

	ReadOnlyRoot   Layer = "read-only root"
	ReadOnlyGrants Layer = "read-only mounts"
	NoSetuidMounts Layer = "no setuid or devices"
	MaskedProc     Layer = "masked /proc"
	ReadOnlyProc   Layer = "read-only /proc"

	NoCapabilities   Layer = "no capabilities"
	EmptyBoundingSet Layer = "empty bounding set"
	NoNewPrivileges  Layer = "no new privileges"
	// SeccompProfile is Docker's default profile.
	SeccompProfile Layer = "seccomp profile"
	// Supervisor is not asked of a cage that says why it has none.
	Supervisor Layer = "supervisor"
	// ImitatedSockets stands in for the network namespace: the supervisor gives a program no IP socket.
	ImitatedSockets Layer = "imitated sockets"
	// Landlock is not asked of a kernel that lacks it.
	Landlock        Layer = "Landlock"
	UntraceableInit Layer = "untraceable init"
	// Lifetime is that a process which left its session ends with the cage, even if init is killed.
	Lifetime Layer = "lifetime"

	// The limits are not asked of a cage that reports them as not enforced.
	MemoryLimit Layer = "limit on memory"
	PidsLimit   Layer = "limit on processes"
)
