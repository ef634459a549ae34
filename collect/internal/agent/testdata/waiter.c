// Waits in the way that its argument names. It needs no MPI: only the shape of the
// code around a poll matters, so MPI_Test is a stand-in that never finds anything.
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/timerfd.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#define APART __attribute__((noinline))

int MPI_Test(int *request, int *flag, void *status);
#ifdef STAND_IN
int MPI_Test(int *request, int *flag, void *status) {
    for (volatile int i = 0; i < 200; i++) continue;
    *flag = 0;
    return 0;
}
#else

static int request;
static volatile long steps, limit = 1L << 60;
static volatile sig_atomic_t told;

APART static void step(void) {
    for (int i = 0; i < 300; i++) steps++;
}

APART static _Bool arrived(void) {
    int flag;
    MPI_Test(&request, &flag, NULL);
    return flag;
}

APART static void give_up(int *done) {
    if (steps > limit) *done = 1;
}

APART static void poll_bare(void) {
    for (int flag = 0; !flag;) MPI_Test(&request, &flag, NULL);
}

APART static void poll_nap(void) {
    int flag;
    do {
        if (MPI_Test(&request, &flag, NULL) != 0) return;
        usleep(20);
    } while (!flag);
}

APART static void poll_work(void) {
    for (int flag = 0; !flag; step()) MPI_Test(&request, &flag, NULL);
}

APART static void poll_wrapped(void) {
    while (!arrived()) steps++;
}

APART static void poll_counted(void) {
    int flag = 0;
    for (long i = 0; i < 1L << 60 && !flag; i++) MPI_Test(&request, &flag, NULL);
}

APART static void poll_timed(void) {
    time_t end = time(NULL) + 100000;
    for (int flag = 0; !flag && time(NULL) < end;) MPI_Test(&request, &flag, NULL);
}

APART static void poll_told(void) {
    for (int flag; !told;) MPI_Test(&request, &flag, NULL);
}

APART static void poll_overruled(void) {
    for (int flag = 0; !flag; give_up(&flag)) MPI_Test(&request, &flag, NULL);
}

APART static void poll_calling(void) {
    for (int flag = 0; !flag; MPI_Test(&request, &flag, NULL))
        if (++steps > limit) kill(getppid(), 0);
}

static void forever(int signal) {
    for (;;) sleep(100000);
}

static void handle(int signal, int flags, int masked) {
    struct sigaction action = {.sa_handler = forever, .sa_flags = flags};
    if (masked == -1) sigfillset(&action.sa_mask);
    if (masked > 0) sigaddset(&action.sa_mask, masked);
    sigaction(signal, &action, NULL);
}

int main(int argc, char **argv) {
#define WHEN(name) if (strcmp(argv[1], name) == 0)
    int ends[2], status;
    char data[8];
    timer_t timer;
    pipe(ends);
    WHEN("alarm") handle(SIGALRM, 0, 0);
    WHEN("timer") timer_create(CLOCK_MONOTONIC, &(struct sigevent){.sigev_notify = SIGEV_SIGNAL, .sigev_signo = SIGUSR2}, &timer);
    WHEN("flowing") while (fork() == 0) for (;; usleep(2000)) write(ends[1], data, 1);
    WHEN("idle-child") while (fork() == 0) forever(0);
    WHEN("slow-child") while (fork() == 0) for (;;) sleep(60);
    printf("ready %d\n", getpid());
    fflush(stdout);

    WHEN("bare") poll_bare();
    WHEN("nap") poll_nap();
    WHEN("work") poll_work();
    WHEN("wrapped") poll_wrapped();
    WHEN("counted") poll_counted();
    WHEN("timed") poll_timed();
    WHEN("told") poll_told();
    WHEN("overruled") poll_overruled();
    WHEN("calling") poll_calling();

    WHEN("silent") read(ends[0], data, 1);
    WHEN("flowing") for (;;) read(ends[0], data, 1);
    WHEN("timerfd") read(timerfd_create(CLOCK_MONOTONIC, 0), data, 8);
    WHEN("pause") sleep(60);
    WHEN("idle-child") wait(&status);
    WHEN("slow-child") wait(&status);

    // Each of these catches faults, as a Fortran program does.
    WHEN("fault") handle(SIGSEGV, 0, -1), *(volatile int *)8 = 0;
    WHEN("fault-unmasked") handle(SIGSEGV, SA_NODEFER, 0), *(volatile int *)8 = 0;
    WHEN("real-time") handle(SIGSEGV, 0, 0), handle(SIGRTMIN + 1, 0, 0), raise(SIGRTMIN + 1);
    WHEN("user-masked") handle(SIGSEGV, 0, 0), handle(SIGUSR1, 0, -1), raise(SIGUSR1);
    WHEN("user-like-a-fault") handle(SIGSEGV, 0, 0), handle(SIGUSR1, SA_NODEFER, SIGSEGV), raise(SIGUSR1);
    forever(0);
}
#endif
