// Crashes, and prints glibc's backtrace from the handler. -DOTHER makes a slightly different build.
#include <execinfo.h>
#include <signal.h>
#include <unistd.h>

static volatile int calls;

static void report(int number) {
  void *addresses[32];
  backtrace_symbols_fd(addresses, backtrace(addresses, 32), STDERR_FILENO); // @report
  _exit(0);
}

__attribute__((noipa)) static void store(volatile int *where) {
  *where = 1; // @store
}

__attribute__((always_inline)) static inline void update(void) {
  store(0); // @update
  calls++;
}

__attribute__((noipa)) static void step(void) {
#ifdef OTHER
  calls *= 12345;
#endif
  update(); // @step
}

int main(void) {
  signal(SIGSEGV, report);
  step(); // @main
  return calls;
}
