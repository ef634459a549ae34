// A process for the agent's tests to read. Its first argument says what it does.
// It prints "ready PID" just before it begins.
#define _GNU_SOURCE
#include <errno.h>
#include <fcntl.h>
#include <netinet/in.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/ptrace.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#define OWN_FRAME __attribute__((noipa, optimize("no-optimize-sibling-calls")))
#ifndef SPIN
#define SPIN spin
#endif

static volatile sig_atomic_t ended;
static void end(int number) { ended = number; }
static void ready(void) { dprintf(1, "ready %d\n", (int)getpid()); }

OWN_FRAME void SPIN(void) {
    while (!ended) continue;
}
static void *spinner(void *unused) { return SPIN(), unused; }
static volatile int yielding;
static void *yielder(void *unused) {
    for (sched_yield(), __sync_fetch_and_add(&yielding, 1);;) sched_yield();
}
static void *brief(void *unused) { return unused; }

// Each frame holds a megabyte, as Fortran's automatic arrays make them.
OWN_FRAME void large(int depth) {
    volatile char array[1 << 20];
    array[0] = array[sizeof array - 1] = 0;
    if (depth) large(depth - 1); else ready(), SPIN();
}

// Two paths whose frames lie at the same addresses, and are larger than what perf copies.
#define PATH(name)                                       \
    OWN_FRAME void name##_work(void) {                   \
        volatile char array[1 << 17];                    \
        for (int i = 0; i < 1000; i++) array[i] = 0;     \
    }                                                    \
    OWN_FRAME void name(void) { name##_work(); }
PATH(left)
PATH(right)

OWN_FRAME void deep(int depth) {
    if (depth) deep(depth - 1); else ready(), SPIN();
}

// Real-time signals are queued, so each one that is sent must be counted.
static volatile sig_atomic_t counted;
static void count(int number) { counted += number != 0; }

// A frame of varying size can be left only with the frame pointer, which
// nothing saves on the way through syscall.
OWN_FRAME long in_varying_frame(long (*call)(void), int size) {
    volatile char array[size];
    array[0] = 0;
    return call() + array[0];
}
static int fds[2];
static char megabyte[1 << 20];
OWN_FRAME long call_epoll(void) { return syscall(SYS_epoll_pwait, epoll_create1(0), megabyte, 1, -1, NULL, 0); }
OWN_FRAME long call_write(void) { return syscall(SYS_write, fds[1], megabyte, sizeof megabyte); }
OWN_FRAME long call_sleep(void) { return syscall(SYS_clock_nanosleep, CLOCK_MONOTONIC, 0, &(struct timespec){1000, 0}, NULL); }

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static void *holder(void *unused) {
    prctl(PR_SET_NAME, "holder");
    pthread_mutex_lock(&mutex);
    write(fds[1], "", 1);
    pause();
    return unused;
}

// connect_pair connects two sockets over the loopback interface, and returns the listener's port.
static int connect_pair(void) {
    struct sockaddr_in address = {.sin_family = AF_INET, .sin_addr.s_addr = htonl(INADDR_LOOPBACK)};
    socklen_t size = sizeof address;
    int listener = socket(AF_INET, SOCK_STREAM, 0);
    bind(listener, (void *)&address, size), listen(listener, 0), getsockname(listener, (void *)&address, &size);
    connect(fds[0] = socket(AF_INET, SOCK_STREAM, 0), (void *)&address, size);
    fds[1] = accept(listener, NULL, NULL);
    return ntohs(address.sin_port);
}

static void lock(const char *how, const char *path) {
    int fd = open(path, O_RDWR);
    struct flock whole = {.l_type = F_WRLCK};
    if (strcmp(how, "flock") == 0) flock(fd, LOCK_EX); else fcntl(fd, F_SETLKW, &whole);
}

int main(int argc, char **argv) {
#define MODE(name) else if (strcmp(argv[1], name) == 0)
    pthread_t thread;
    char byte;
    prctl(PR_SET_PTRACER, PR_SET_PTRACER_ANY);
    signal(SIGTERM, end);
    pipe(fds);
    if (argc < 2) return 2;
    MODE("spin") ready(), SPIN();
    MODE("sleep") ready(), pause();
    MODE("hidden") prctl(PR_SET_DUMPABLE, 0), ready(), pause();
    MODE("large") large(4);
    MODE("deep") deep(50000);
    MODE("headless") pthread_create(&thread, NULL, spinner, NULL), ready(), pthread_exit(NULL);
    MODE("crowd") {
        for (int i = atoi(argv[2]); i > 0; i--) pthread_create(&thread, NULL, yielder, NULL);
        while (yielding < atoi(argv[2])) usleep(1000);
        ready(), pause();
    }
    MODE("alternate") for (ready();;) left(), right();
    MODE("churn") for (ready(); !ended;) pthread_create(&thread, NULL, brief, NULL), pthread_join(thread, NULL);
    MODE("count") signal(SIGRTMIN + 2, count), ready(), SPIN(), printf("%d\n", counted);
    MODE("exec") ready(), SPIN(), execv(argv[2], argv + 2);
    MODE("helper") {
        if (fork() == 0) prctl(PR_SET_NAME, "helper"), pause(), _exit(0);
        ready(), pause();
    }
    MODE("debug") {
        int pid = atoi(argv[2]);
        ptrace(PTRACE_ATTACH, pid, 0, 0), waitpid(pid, NULL, 0), ready(), pause();
    }
    MODE("epoll") ready(), dprintf(1, "returned %ld\n", in_varying_frame(call_epoll, argc));
    MODE("write") ready(), dprintf(1, "returned %ld\n", in_varying_frame(call_write, argc));
    MODE("nap") ready(), dprintf(1, "returned %ld\n", in_varying_frame(call_sleep, argc));
    MODE("pipe") ready(), read(fds[0], &byte, 1);
    MODE("poll") ready(), poll(&(struct pollfd){.fd = fds[0], .events = POLLIN}, 1, 1000000);
    MODE("stdin") ready(), read(0, &byte, 1);
    MODE("socket") dprintf(1, "%d\n", connect_pair()), ready(), read(fds[0], &byte, 1);
    MODE("open") ready(), read(0, &byte, 1), dprintf(1, "opened %d\n", open(argv[2], O_RDONLY) >= 0);
    MODE("read") {
        int fd = open(argv[2], O_RDONLY);
        ready(), read(0, &byte, 1), dprintf(1, "read %d\n", (int)read(fd, &byte, 1));
    }
    MODE("child") {
        int pid = fork();
        if (pid == 0) prctl(PR_SET_NAME, "awaited"), pause(), _exit(0);
        ready(), waitpid(argc > 2 ? -1 : pid, NULL, 0);
    }
    MODE("hold") lock(argv[2], argv[3]), ready(), pause();
    MODE("lock") ready(), lock(argv[2], argv[3]);
    MODE("mutex") pthread_create(&thread, NULL, holder, NULL), read(fds[0], &byte, 1), ready(), pthread_mutex_lock(&mutex);
    MODE("condition") {
        static pthread_cond_t condition = PTHREAD_COND_INITIALIZER;
        pthread_mutex_lock(&mutex), ready(), pthread_cond_wait(&condition, &mutex);
    }
    MODE("share") {
        volatile long *shared = mmap(NULL, 1 << 30, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
        for (*shared = 1, connect_pair(), ready(); !ended; usleep(1000))
            if (argc > 2) ++*shared, write(fds[0], "", 1), read(fds[1], &byte, 1);
    }
    MODE("connect") { // The listener's queue is full, so the kernel ignores further attempts.
        struct sockaddr_in address = {AF_INET, htons(connect_pair()), {htonl(INADDR_LOOPBACK)}, {0}};
        for (int i = 0; i < 3; i++) connect(socket(AF_INET, SOCK_STREAM | SOCK_NONBLOCK, 0), (void *)&address, sizeof address);
        ready(), pause();
    }
    else return 2;
    return 0;
}
