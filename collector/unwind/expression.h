/* Evaluates the DWARF expressions of unwind rules, which libdw decodes but does not run. */
#pragma once

#include "collector/unwind/machine.h"

/* A decoded operation. It has no padding, so equal expressions have equal bytes. */
struct operation {
    uint64_t first, second;
    /* Where it was in the encoded expression, which is what branches refer to. */
    uint32_t offset;
    uint32_t code;
};

struct expression_inputs {
    const struct registers *registers;
    const struct stack_copy *stack;
    uint64_t cfa;
};

/*
 * `operations` is an array of struct operation, which need not be aligned. Fails for anything
 * malformed, unsupported or endless, and for memory outside the stack copy.
 */
bool expression_evaluate(struct bytes operations, const struct expression_inputs *inputs,
                         uint64_t *result);
