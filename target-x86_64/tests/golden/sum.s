
	.section .text, "ax", @progbits
	.p2align 4, 0
	.globl sum
	.type sum, @function
sum:
.L0_start:
	leaq 0(%rdi,%rsi,4), %rcx
	xorl %eax, %eax
.L0_1:
	movslq 0(%rdi), %rdx
	addq %rdx, %rax
	addq $4, %rdi
	cmpq %rcx, %rdi
	jne .L0_1
.L0_2:
	retq
	.size sum, .-.L0_start
	.section ".note.GNU-stack", "", @progbits
