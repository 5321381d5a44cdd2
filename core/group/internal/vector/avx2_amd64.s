#include "textflag.h"

// In every loop SI and DX are the operands, DI the result, AX the offset and CX the length.
// A step combines Y0 and Y1 into Y0, and may use Y2 to Y4. Y12 to Y15 hold constants.
#define BEGIN \
	MOVQ     dst+0(FP), DI; \
	MOVQ     a+8(FP), SI;   \
	MOVQ     b+16(FP), DX;  \
	MOVQ     n+24(FP), CX;  \
	XORQ     AX, AX;        \
	VPCMPEQD Y15, Y15, Y15; \
	VPSLLQ   $63, Y15, Y14; /* the sign of each 64-bit word */ \
	VPSRLD   $17, Y15, Y13; /* 0x7fff in each 32-bit word */   \
	VPSRLD   $31, Y15, Y12; /* 1 in each 32-bit word */        \
	VPSRLW   $8, Y15, Y15   /* the low byte of each 16-bit word */

#define END(width) \
	ADDQ $width, AX; \
	CMPQ AX, CX;     \
	JB   loop;       \
	VZEROUPPER;      \
	RET

#define WHOLE(step) \
	BEGIN;                  \
loop:                       \
	VMOVDQU (SI)(AX*1), Y0; \
	VMOVDQU (DX)(AX*1), Y1; \
	step;                   \
	VMOVDQU Y0, (DI)(AX*1); \
	END(32)

#define FLOAT16(step) \
	BEGIN;                        \
loop:                             \
	VCVTPH2PS (SI)(AX*1), Y0;     \
	VCVTPH2PS (DX)(AX*1), Y1;     \
	step;                         \
	VCVTPS2PH $0, Y0, (DI)(AX*1); \
	END(16)

// The rounding is roundOff's. It would wrap a NaN, whose mask the step has left in Y2.
#define BFLOAT16(step) \
	BEGIN;                       \
loop:                            \
	VPMOVZXWD    (SI)(AX*1), Y0; \
	VPMOVZXWD    (DX)(AX*1), Y1; \
	VPSLLD       $16, Y0, Y0;    \
	VPSLLD       $16, Y1, Y1;    \
	step;                        \
	VPSRLD       $16, Y0, Y1;    \
	VPAND        Y12, Y1, Y1;    \
	VPADDD       Y13, Y0, Y0;    \
	VPADDD       Y1, Y0, Y0;     \
	VPOR         Y2, Y0, Y0;     \
	VPSRLD       $16, Y0, Y0;    \
	VEXTRACTI128 $1, Y0, X1;     \
	VPACKUSDW    X1, X0, X0;     \
	VMOVDQU      X0, (DI)(AX*1); \
	END(16)

#define PLAIN(op) op Y1, Y0, Y0

// The even bytes and the odd ones are multiplied as 16-bit words.
#define MUL8 \
	VPMULLW Y1, Y0, Y2;  \
	VPAND   Y15, Y2, Y2; \
	VPSRLW  $8, Y0, Y0;  \
	VPANDN  Y1, Y15, Y1; \
	VPMULLW Y1, Y0, Y0;  \
	VPOR    Y2, Y0, Y0

// low*low + (high*low + low*high)<<32
#define MUL64 \
	VPSRLQ   $32, Y0, Y2; \
	VPSRLQ   $32, Y1, Y3; \
	VPMULUDQ Y1, Y2, Y2;  \
	VPMULUDQ Y0, Y3, Y3;  \
	VPADDQ   Y3, Y2, Y2;  \
	VPSLLQ   $32, Y2, Y2; \
	VPMULUDQ Y1, Y0, Y0;  \
	VPADDQ   Y2, Y0, Y0

// These take Y1 where x > y, and Y0 elsewhere.
#define SIGNED64(x, y) \
	VPCMPGTQ  y, x, Y2; \
	VPBLENDVB Y2, Y1, Y0, Y0

#define UNSIGNED64(x, y) \
	VPXOR Y14, x, Y3; \
	VPXOR Y14, y, Y4; \
	SIGNED64(Y3, Y4)

// Comparison 3 is "unordered": its mask sets every bit of a NaN.
#define ARITHMETIC(op, compare) \
	op      Y1, Y0, Y0;     \
	compare $3, Y0, Y0, Y2; \
	VPOR    Y2, Y0, Y0

// Of two zeros the processor picks the second, so both orders are merged.
#define EXTREME(op, merge, compare) \
	compare $3, Y1, Y0, Y2; \
	op      Y0, Y1, Y3;     \
	op      Y1, Y0, Y0;     \
	merge   Y3, Y0, Y0;     \
	VPOR    Y2, Y0, Y0

#define ADDF32 ARITHMETIC(VADDPS, VCMPPS)
#define MULF32 ARITHMETIC(VMULPS, VCMPPS)
#define MINF32 EXTREME(VMINPS, VPOR, VCMPPS)
#define MAXF32 EXTREME(VMAXPS, VPAND, VCMPPS)

TEXT ·add8(SB), NOSPLIT, $0-32; WHOLE(PLAIN(VPADDB))
TEXT ·add16(SB), NOSPLIT, $0-32; WHOLE(PLAIN(VPADDW))
TEXT ·add32(SB), NOSPLIT, $0-32; WHOLE(PLAIN(VPADDD))
TEXT ·add64(SB), NOSPLIT, $0-32; WHOLE(PLAIN(VPADDQ))
TEXT ·mul8(SB), NOSPLIT, $0-32; WHOLE(MUL8)
TEXT ·mul16(SB), NOSPLIT, $0-32; WHOLE(PLAIN(VPMULLW))
TEXT ·mul32(SB), NOSPLIT, $0-32; WHOLE(PLAIN(VPMULLD))
TEXT ·mul64(SB), NOSPLIT, $0-32; WHOLE(MUL64)
TEXT ·minI8(SB), NOSPLIT, $0-32; WHOLE(PLAIN(VPMINSB))
TEXT ·maxI8(SB), NOSPLIT, $0-32; WHOLE(PLAIN(VPMAXSB))
TEXT ·minU8(SB), NOSPLIT, $0-32; WHOLE(PLAIN(VPMINUB))
TEXT ·maxU8(SB), NOSPLIT, $0-32; WHOLE(PLAIN(VPMAXUB))
TEXT ·minI16(SB), NOSPLIT, $0-32; WHOLE(PLAIN(VPMINSW))
TEXT ·maxI16(SB), NOSPLIT, $0-32; WHOLE(PLAIN(VPMAXSW))
TEXT ·minU16(SB), NOSPLIT, $0-32; WHOLE(PLAIN(VPMINUW))
TEXT ·maxU16(SB), NOSPLIT, $0-32; WHOLE(PLAIN(VPMAXUW))
TEXT ·minI32(SB), NOSPLIT, $0-32; WHOLE(PLAIN(VPMINSD))
TEXT ·maxI32(SB), NOSPLIT, $0-32; WHOLE(PLAIN(VPMAXSD))
TEXT ·minU32(SB), NOSPLIT, $0-32; WHOLE(PLAIN(VPMINUD))
TEXT ·maxU32(SB), NOSPLIT, $0-32; WHOLE(PLAIN(VPMAXUD))
TEXT ·minI64(SB), NOSPLIT, $0-32; WHOLE(SIGNED64(Y0, Y1))
TEXT ·maxI64(SB), NOSPLIT, $0-32; WHOLE(SIGNED64(Y1, Y0))
TEXT ·minU64(SB), NOSPLIT, $0-32; WHOLE(UNSIGNED64(Y0, Y1))
TEXT ·maxU64(SB), NOSPLIT, $0-32; WHOLE(UNSIGNED64(Y1, Y0))
TEXT ·addF16(SB), NOSPLIT, $0-32; FLOAT16(ADDF32)
TEXT ·mulF16(SB), NOSPLIT, $0-32; FLOAT16(MULF32)
TEXT ·minF16(SB), NOSPLIT, $0-32; FLOAT16(MINF32)
TEXT ·maxF16(SB), NOSPLIT, $0-32; FLOAT16(MAXF32)
TEXT ·addB16(SB), NOSPLIT, $0-32; BFLOAT16(ADDF32)
TEXT ·mulB16(SB), NOSPLIT, $0-32; BFLOAT16(MULF32)
TEXT ·minB16(SB), NOSPLIT, $0-32; BFLOAT16(MINF32)
TEXT ·maxB16(SB), NOSPLIT, $0-32; BFLOAT16(MAXF32)
TEXT ·addF32(SB), NOSPLIT, $0-32; WHOLE(ADDF32)
TEXT ·mulF32(SB), NOSPLIT, $0-32; WHOLE(MULF32)
TEXT ·minF32(SB), NOSPLIT, $0-32; WHOLE(MINF32)
TEXT ·maxF32(SB), NOSPLIT, $0-32; WHOLE(MAXF32)
TEXT ·addF64(SB), NOSPLIT, $0-32; WHOLE(ARITHMETIC(VADDPD, VCMPPD))
TEXT ·mulF64(SB), NOSPLIT, $0-32; WHOLE(ARITHMETIC(VMULPD, VCMPPD))
TEXT ·minF64(SB), NOSPLIT, $0-32; WHOLE(EXTREME(VMINPD, VPOR, VCMPPD))
TEXT ·maxF64(SB), NOSPLIT, $0-32; WHOLE(EXTREME(VMAXPD, VPAND, VCMPPD))
