	.option arch, +m, +a, +f, +d, +c, +zba, +zbb
	.option exact

	.section .text, "ax", @progbits
	.p2align 1, 0
	.globl sum
	.type sum, @function
sum:
.L0_start:
	slli a5, a1, 2
	add a4, a0, a5
	c.li a5, 0
.L0_1:
	c.lw a3, 0(a0)
	c.add a5, a3
	c.addi a0, 4
	bne a0, a4, .L0_1
.L0_2:
	c.mv a0, a5
	c.jr ra
	.size sum, .-.L0_start
	.section ".note.GNU-stack", "", @progbits
