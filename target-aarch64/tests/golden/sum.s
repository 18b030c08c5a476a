	.arch armv8.4-a+fp16+crypto+sha3+dotprod

	.section .text, "ax", @progbits
	.p2align 2, 0
	.globl sum
	.type sum, @function
sum:
.L0_start:
	add x9, x0, x1, lsl #2
	movz x8, #0, lsl #0
.L0_1:
	ldr w10, [x0], #4
	add x8, x8, w10, sxtw #0
	cmp x0, x9
	b.ne .L0_1
.L0_2:
	mov x0, x8
	ret
	.size sum, .-.L0_start
	.section ".note.GNU-stack", "", @progbits
