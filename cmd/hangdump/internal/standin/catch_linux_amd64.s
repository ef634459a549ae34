#include "textflag.h"

// The kernel calls this with the siginfo as its second argument: write(handlerPipe, info, 128).
TEXT handler<>(SB), NOSPLIT|NOFRAME, $0
	MOVQ ·handlerPipe(SB), DI
	MOVQ $128, DX
	MOVQ $1, AX
	SYSCALL
	RET

DATA ·handlerAddress(SB)/8, $handler<>(SB)
GLOBL ·handlerAddress(SB), RODATA, $8
