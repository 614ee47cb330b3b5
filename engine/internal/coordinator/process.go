package coordinator

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"strconv"
	"strings"
	"sync"
	"syscall"

	"github.com/twmb/franz-go/pkg/kmsg"
)

// localPrefix begins the group client ID of every engine whose process IDs
// mean the same as ours: same boot of the same machine, same PID namespace.
// It is empty where that cannot be told.
var localPrefix = sync.OnceValue(func() string {
	boot, errBoot := os.ReadFile("/proc/sys/kernel/random/boot_id")
	namespace, errNamespace := os.Readlink("/proc/self/ns/pid")
	host, errHost := os.Hostname()
	if errors.Join(errBoot, errNamespace, errHost) != nil {
		return ""
	}
	sum := sha256.Sum256(fmt.Appendf(boot, "%s %s", namespace, host))
	return fmt.Sprintf("kafka-mirror-%x-", sum[:8])
})

// groupClientID names this process to the other members.
func groupClientID() string {
	if localPrefix() == "" {
		return "kafka-mirror"
	}
	return localPrefix() + strconv.Itoa(os.Getpid())
}

// provenDead reports that the client ID is that of a local process that no
// longer exists. An equal address would be no proof: engines on different
// hosts may advertise the same one, and a frozen engine may wake.
func provenDead(clientID string) bool {
	number, local := strings.CutPrefix(clientID, localPrefix())
	pid, err := strconv.Atoi(number)
	if localPrefix() == "" || !local || err != nil || pid <= 0 {
		return false
	}
	process, err := os.FindProcess(pid)
	if err != nil {
		return false
	}
	defer func() { _ = process.Release() }()
	return errors.Is(process.Signal(syscall.Signal(0)), os.ErrProcessDone)
}

// removeDead removes dead local processes from the group, so that a restarted engine need not wait for its old session to time out.
func (g *group) removeDead(ctx context.Context) {
	resp, err := (&kmsg.DescribeGroupsRequest{Groups: []string{g.name}}).RequestWith(ctx, g.coordinator)
	if err != nil {
		return
	}
	for _, described := range resp.Groups {
		for _, member := range described.Members {
			if provenDead(member.ClientID) {
				g.remove(ctx, member.MemberID)
			}
		}
	}
}
