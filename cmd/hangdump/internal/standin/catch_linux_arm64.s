#include "textflag.h"

// The kernel calls this with the siginfo as its second argument: write(handlerPipe, info, 128).
TEXT handler<>(SB), NOSPLIT|NOFRAME, $0
	MOVD ·handlerPipe(SB), R0
	MOVD $128, R2
	MOVD $64, R8
	SVC
	RET

DATA ·handlerAddress(SB)/8, $handler<>(SB)
GLOBL ·handlerAddress(SB), RODATA, $8
