// Sleeps, or spins, at the end of the call path that its argument names.
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

#define FRAME __attribute__((noipa))

static volatile int calls; // counted after each call, so that none is a tail call

// Like the C library's functions, this one does not save the frame pointer.
FRAME __attribute__((optimize("omit-frame-pointer"))) void rest(void) {
  for (;;)
    pause();
}

FRAME static void on_signal(int number) {
  rest();
  calls++;
}

// The fault is at a function's first byte, where the address before is another's.
FRAME static int fault(int *nowhere) { return *nowhere; }

FRAME static void handle(int flags) {
  static char stack[1 << 16];
  sigaltstack(&(stack_t){.ss_sp = stack, .ss_size = sizeof stack}, NULL);
  sigaction(SIGSEGV, &(struct sigaction){.sa_handler = on_signal, .sa_flags = flags}, NULL);
}

FRAME static void recurse(int depth) {
  depth ? recurse(depth - 1) : rest();
  calls++;
}

FRAME static void *work(void *unused) {
  recurse(2);
  return NULL;
}

// A frame of variable size is found through the frame pointer.
FRAME static void variable(int size) {
  volatile char buffer[size];
  buffer[0] = 0;
  rest();
  calls += buffer[0];
}

FRAME static void many(int a, int b, int c, int d, int e, int f, int g) { calls++; }

// The frame grows for a call with arguments on the stack, but not for the one that sleeps.
FRAME static void pushes(void) {
  volatile char buffer[128];
  if (buffer[0] = calls)
    many(1, 2, 3, 4, 5, 6, 7);
  rest();
  calls++;
}

FRAME static void clobber(void) {
  __asm__ volatile("xor %%ebx,%%ebx; xor %%r12d,%%r12d" ::: "rbx", "r12");
  rest();
  calls++;
}

FRAME static void registers(void) {
  __asm__ volatile("mov $0x1111,%%rbx; mov $0x2222,%%r12; mov $0x3333,%%r13" ::: "rbx", "r12", "r13");
  clobber();
  calls++;
}

FRAME static void smash(void) {
  ((void *volatile *)__builtin_frame_address(0))[1] = (void *)&calls;
  rest();
  calls++;
}

// Assembly without unwind tables: one keeps a frame pointer, and one destroys it.
void framed(void), unframed(void);
__asm__(".text\n.type framed,@function\nframed: push %rbp; mov %rsp,%rbp; call rest; ret\n.size framed,.-framed\n"
        ".type unframed,@function\nunframed: push $0; xor %ebp,%ebp; call rest; ret\n.size unframed,.-unframed");

// Assembly whose frame is a buffer that it never writes, so the return addresses of earlier calls stay in it.
#define ROOMY "push %rbp; xor %ebp,%ebp; sub $0x8000,%rsp; call *%rdi; ud2\n"
void roomy(void (*)(void)), misdescribed(void);
extern const char to_copy[], copied_end[];
__asm__(".text\n.type roomy,@function\nroomy: " ROOMY ".size roomy,.-roomy\n"
        "to_copy: " ROOMY "copied_end:\n"
        ".type misdescribed,@function\nmisdescribed: .cfi_startproc\n"
        "push $1; 1: mov $34,%eax; syscall; jmp 1b\n.cfi_endproc\n.size misdescribed,.-misdescribed");

FRAME static void jumps_on(void (*callback)(void)) { roomy(callback); }
FRAME static int compare(const void *a, const void *b) { return calls++, strcmp(a, b); }

// A kernel of NULL stands for roomy, called by its name.
FRAME static void after_others(void (*kernel)(void (*)(void)), int tail) {
  char words[50][4] = {"b", "a"};
  qsort(words, 50, 4, compare);
  snprintf(words[0], 4, "%f", 1.5 * calls);
  if (tail) jumps_on(rest); else if (kernel) kernel(rest); else roomy(rest);
  calls++;
}

static void *generate(void) {
  void *code = mmap(NULL, 4096, PROT_READ | PROT_WRITE | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  return memcpy(code, to_copy, copied_end - to_copy);
}

int main(int argc, char **argv) {
#define CASE(name) if (!strcmp(argv[1], name))
  pthread_t thread;
  struct timespec now;
  CASE("thread") pthread_create(&thread, NULL, work, NULL), pthread_join(thread, NULL);
  CASE("signal") handle(0), fault(NULL);
  CASE("altstack") handle(SA_ONSTACK), fault(NULL);
  CASE("null-call") handle(0), ((void (*)(void))(long)calls)();
  CASE("variable") variable(argc * 100);
  CASE("registers") registers();
  CASE("pushes") pushes();
  CASE("deep") recurse(5000);
  CASE("smash") smash();
  CASE("framed") framed();
  CASE("unframed") unframed();
  CASE("stale") after_others(NULL, 0);
  CASE("tail-call") after_others(NULL, 1);
  CASE("generated") after_others(generate(), 0);
  CASE("wrong-rule") misdescribed();
  CASE("clock") for (;;) clock_gettime(CLOCK_MONOTONIC, &now);
  return calls;
}
