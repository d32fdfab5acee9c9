// What the kernel knows of a TCP connection, which each system tells in its own way.

#include <netinet/in.h>
#include <netinet/tcp.h>
#include <stdio.h>
#include <sys/socket.h>
#include <unistd.h>

#ifdef __APPLE__
#include <libproc.h>

// The TCPS_ states of the kernel.
static const long earshot_tcp_closed = 0, earshot_tcp_established = 4, earshot_tcp_closing = 7, earshot_tcp_last_ack = 8;

static inline long earshot_tcp_state(int socket) {
    struct tcp_connection_info info = {0};
    socklen_t length = sizeof info;
    getsockopt(socket, IPPROTO_TCP, TCP_CONNECTION_INFO, &info, &length);
    // In TIME_WAIT both sides have ended it, which Linux tells a socket as closed.
    return info.tcpi_state == 10 ? earshot_tcp_closed : info.tcpi_state;
}

static inline int earshot_unacknowledged(int socket) {
    int count = 0;
    socklen_t length = sizeof count;
    getsockopt(socket, SOL_SOCKET, SO_NWRITE, &count, &length);
    return count;
}

static inline int earshot_is_ours(in_addr_t address, int port, in_addr_t other_address, int other_port) {
    pid_t processes[4096];
    struct proc_fdinfo files[4096];
    int count = proc_listpids(PROC_UID_ONLY, getuid(), processes, sizeof processes) / (int)sizeof *processes;
    for (pid_t *process = processes; process < processes + count; process++) {
        int open = proc_pidinfo(*process, PROC_PIDLISTFDS, 0, files, sizeof files) / (int)sizeof *files;
        for (struct proc_fdinfo *file = files; file < files + open; file++) {
            struct socket_fdinfo info;
            struct in_sockinfo *ends = &info.psi.soi_proto.pri_tcp.tcpsi_ini;
            if (file->proc_fdtype == PROX_FDTYPE_SOCKET &&
                proc_pidfdinfo(*process, file->proc_fd, PROC_PIDFDSOCKETINFO, &info, sizeof info) == sizeof info &&
                info.psi.soi_kind == SOCKINFO_TCP && ends->insi_laddr.ina_46.i46a_addr4.s_addr == address &&
                ends->insi_faddr.ina_46.i46a_addr4.s_addr == other_address && ntohs(ends->insi_lport) == port &&
                ntohs(ends->insi_fport) == other_port)
                return 1;
        }
    }
    return 0;
}
#else
#include <linux/sockios.h>

static const long earshot_tcp_closed = TCP_CLOSE, earshot_tcp_established = TCP_ESTABLISHED,
                  earshot_tcp_closing = TCP_CLOSING, earshot_tcp_last_ack = TCP_LAST_ACK;

// It is the first byte of the kernel's `tcp_info`.
static inline long earshot_tcp_state(int socket) {
    unsigned char state = 0;
    socklen_t length = sizeof state;
    getsockopt(socket, IPPROTO_TCP, TCP_INFO, &state, &length);
    return state;
}

static inline int earshot_unacknowledged(int socket) {
    int count = 0;
    ioctl(socket, SIOCOUTQ, &count);
    return count;
}

// Whether a program of this user has the first end of that IPv4 connection. Addresses are in network order.
static inline int earshot_is_ours(in_addr_t address, int port, in_addr_t other_address, int other_port) {
    FILE *table = fopen("/proc/net/tcp", "re");
    char line[256];
    unsigned int from, to, user;
    int from_port, to_port, is_ours = 0;
    while (table && fgets(line, sizeof line, table)) {
        if (sscanf(line, "%*s %x:%x %x:%x %*s %*s %*s %*s %u", &from, &from_port, &to, &to_port, &user) != 5 ||
            from != address || from_port != port || to != other_address || to_port != other_port)
            continue;
        is_ours = user == getuid();
        break;
    }
    if (table) fclose(table);
    return is_ours;
}
#endif
