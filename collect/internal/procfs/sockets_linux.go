package procfs

import (
	"encoding/binary"
	"errors"
	"fmt"
	"net/netip"
	"strconv"
	"strings"
	"syscall"
	"unsafe"

	"golang.org/x/sys/unix"
)

// A Socket is one TCP connection, as sock_diag(7) reports it.
type Socket struct {
	Local, Remote netip.AddrPort
	State         string
	Bytes         uint64 // received, or sent and acknowledged
	Unanswered    bool   // it is connecting, or has had to send again twice
}

var tcpStates = map[uint8]string{
	unix.BPF_TCP_ESTABLISHED: "ESTABLISHED",
	unix.BPF_TCP_SYN_SENT:    "SYN-SENT",
	unix.BPF_TCP_FIN_WAIT1:   "FIN-WAIT-1",
	unix.BPF_TCP_FIN_WAIT2:   "FIN-WAIT-2",
	unix.BPF_TCP_CLOSE_WAIT:  "CLOSE-WAIT",
}

// TCPSockets returns the connections of the agent's network namespace, by inode.
func TCPSockets() (map[uint64]Socket, error) {
	fd, err := unix.Socket(unix.AF_NETLINK, unix.SOCK_DGRAM|unix.SOCK_CLOEXEC, unix.NETLINK_SOCK_DIAG)
	if err != nil {
		return nil, fmt.Errorf("sock_diag: %w", err)
	}
	defer unix.Close(fd)
	sockets := map[uint64]Socket{}
	if err := dumpSockets(fd, unix.AF_INET, sockets); err != nil {
		return nil, fmt.Errorf("sock_diag: %w", err)
	}
	_ = dumpSockets(fd, unix.AF_INET6, sockets) // fails where there is no IPv6
	return sockets, nil
}

const diagInfo = 2 // INET_DIAG_INFO: the attribute that holds tcp_info

func dumpSockets(fd int, family uint8, sockets map[uint64]Socket) error {
	request := struct { // a header and inet_diag_req_v2
		header                          unix.NlMsghdr
		family, protocol, extensions, _ uint8
		states                          uint32
		anyID                           [48]byte
	}{family: family, protocol: unix.IPPROTO_TCP, extensions: 1 << (diagInfo - 1)}
	request.header = unix.NlMsghdr{Len: uint32(binary.Size(request)), Type: unix.SOCK_DIAG_BY_FAMILY, Flags: unix.NLM_F_REQUEST | unix.NLM_F_DUMP}
	for state := range tcpStates {
		request.states |= 1 << state
	}
	message, err := binary.Append(nil, binary.NativeEndian, request)
	if err != nil {
		return err
	}
	if err := unix.Sendto(fd, message, 0, &unix.SockaddrNetlink{Family: unix.AF_NETLINK}); err != nil {
		return err
	}

	buffer := make([]byte, 64<<10)
	for {
		n, err := unix.Read(fd, buffer)
		if err != nil {
			return err
		}
		replies, err := syscall.ParseNetlinkMessage(buffer[:n])
		if err != nil {
			return err
		}
		for _, reply := range replies {
			if kind := reply.Header.Type; kind != unix.NLMSG_DONE && kind != unix.NLMSG_ERROR {
				addSocket(sockets, reply.Data)
			} else if len(reply.Data) >= 4 && binary.NativeEndian.Uint32(reply.Data) != 0 {
				return errors.New("the kernel cannot list TCP sockets")
			} else {
				return nil
			}
		}
	}
}

// addSocket decodes an inet_diag_msg and its attributes.
func addSocket(sockets map[uint64]Socket, data []byte) {
	var m struct {
		Family, State, Timer, Retransmits uint8
		Ports                             [2][2]byte
		Addresses                         [2][16]byte
		_                                 [7]uint32
		Inode                             uint32
	}
	n, err := binary.Decode(data, binary.NativeEndian, &m)
	if err != nil {
		return
	}
	end := func(i int) netip.AddrPort {
		address := netip.AddrFrom16(m.Addresses[i]).Unmap()
		if m.Family == unix.AF_INET {
			address = netip.AddrFrom4([4]byte(m.Addresses[i][:]))
		}
		return netip.AddrPortFrom(address, binary.BigEndian.Uint16(m.Ports[i][:]))
	}
	s := Socket{Local: end(0), Remote: end(1), State: tcpStates[m.State]}
	const retransmitTimer = 1
	s.Unanswered = m.State == unix.BPF_TCP_SYN_SENT || m.Timer == retransmitTimer && m.Retransmits >= 2

	const acked, received = unsafe.Offsetof(unix.TCPInfo{}.Bytes_acked), unsafe.Offsetof(unix.TCPInfo{}.Bytes_received)
	for rest := data[n:]; len(rest) >= unix.SizeofNlAttr; {
		length, kind := int(binary.NativeEndian.Uint16(rest)), binary.NativeEndian.Uint16(rest[2:])
		if length < unix.SizeofNlAttr || length > len(rest) {
			break
		}
		if info := rest[unix.SizeofNlAttr:length]; kind == diagInfo && len(info) >= int(received)+8 {
			s.Bytes = binary.NativeEndian.Uint64(info[acked:]) + binary.NativeEndian.Uint64(info[received:])
		}
		rest = rest[min(len(rest), (length+3)&^3):]
	}
	sockets[uint64(m.Inode)] = s
}

// SocketInode parses the link of a descriptor, such as "socket:[8841]".
func SocketInode(link string) (uint64, bool) {
	number, ok := strings.CutPrefix(link, "socket:[")
	inode, err := strconv.ParseUint(strings.TrimSuffix(number, "]"), 10, 64)
	return inode, ok && err == nil
}

// SocketsOf returns the inodes of a process's sockets, but for its standard
// streams: a hung rank may well print.
func SocketsOf(d Dir) (map[uint64]bool, error) {
	fds, err := d.Numbers("fd")
	inodes := map[uint64]bool{}
	for _, fd := range fds {
		if inode, ok := SocketInode(d.Link("fd/" + strconv.Itoa(fd))); ok && fd > 2 {
			inodes[inode] = true
		}
	}
	return inodes, err
}
