#include "textflag.h"

TEXT ·Pause(SB), NOSPLIT, $0-0
	PAUSE
	RET

TEXT ·prefetchWrite(SB), NOSPLIT, $0-16
	MOVQ p+0(FP), AX
	MOVQ pairs+8(FP), CX

pair:
	// PREFETCHW (AX) and 64(AX), which the assembler does not know.
	BYTE $0x0F; BYTE $0x0D; BYTE $0x08
	BYTE $0x0F; BYTE $0x0D; BYTE $0x48; BYTE $0x40
	ADDQ $128, AX
	DECQ CX
	JNZ  pair
	RET
