#include "textflag.h"

// The kernel calls this with the siginfo as its second argument: write(handlerPipe, info, 128).
TEXT handler<>(SB), NOSPLIT|NOFRAME, $0
	MOVD ·handlerPipe(SB), R3
	MOVD $128, R5
	SYSCALL $4
	RET

DATA ·handlerAddress(SB)/8, $handler<>(SB)
GLOBL ·handlerAddress(SB), RODATA, $8
