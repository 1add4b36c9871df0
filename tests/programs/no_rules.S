/* Two functions without unwind rules: one that keeps no frame pointer, and one that does. */
    .text
    .globl without_rules, with_frame_pointer
    .type without_rules, %function
    .type with_frame_pointer, %function

#ifdef __x86_64__
without_rules:
    push %rbx
1:  dec %rdi
    jnz 1b
    pop %rbx
    ret
    .size without_rules, . - without_rules

with_frame_pointer:
    push %rbp
    mov %rsp, %rbp
    call *%rdi
    pop %rbp
    ret
#else
without_rules:
1:  subs x0, x0, 1
    b.ne 1b
    ret
    .size without_rules, . - without_rules

with_frame_pointer:
    stp x29, x30, [sp, -16]!
    mov x29, sp
    blr x0
    ldp x29, x30, [sp], 16
    ret
#endif
    .size with_frame_pointer, . - with_frame_pointer
    .section .note.GNU-stack, "", %progbits
