/* The instructions that Python's protocols 2 to 5 use for data. */

#include "arrays/formats/pickle.h"

#include "arrays/formats/input.h"
#include "arrays/support/list.h"

#define MAX_VALUES (1 << 24)

enum action {
    UNKNOWN,
    SKIP,
    STOP,
    MARK,
    PUSH,
    PUSH_TRUE,
    PUSH_SIGNED,
    PUSH_TEXT,
    PUSH_GLOBAL,
    BUILD_FROM_STACK,
    ADD_ITEMS,
    SET_STATE,
    REMEMBER,
    RECALL,
};

#define TO_MARK 255

/* With the names that Python's pickletools gives them. */
static const struct instruction {
    unsigned char action, kind;
    unsigned char operand; /* Its bytes. */
    unsigned char taken;   /* The values that it takes from the stack. */
} instructions[256] = {
    [0x80] = {SKIP, 0, 1, 0},                             /* PROTO */
    [0x95] = {SKIP, 0, 8, 0},                             /* FRAME */
    ['.'] = {STOP, 0, 0, 1},                              /* STOP */
    ['('] = {MARK, 0, 0, 0},                              /* MARK */
    ['N'] = {PUSH, PICKLED_NONE, 0, 0},                   /* NONE */
    [0x89] = {PUSH, PICKLED_BOOL, 0, 0},                  /* NEWFALSE */
    ['K'] = {PUSH, PICKLED_INTEGER, 1, 0},                /* BININT1 */
    ['M'] = {PUSH, PICKLED_INTEGER, 2, 0},                /* BININT2 */
    ['G'] = {PUSH, PICKLED_REAL, 8, 0},                   /* BINFLOAT */
    [')'] = {PUSH, PICKLED_LIST, 0, 0},                   /* EMPTY_TUPLE */
    [']'] = {PUSH, PICKLED_LIST, 0, 0},                   /* EMPTY_LIST */
    [0x8f] = {PUSH, PICKLED_LIST, 0, 0},                  /* EMPTY_SET */
    ['}'] = {PUSH, PICKLED_DICT, 0, 0},                   /* EMPTY_DICT */
    [0x88] = {PUSH_TRUE, PICKLED_BOOL, 0, 0},             /* NEWTRUE */
    ['J'] = {PUSH_SIGNED, PICKLED_INTEGER, 4, 0},         /* BININT */
    [0x8a] = {PUSH_TEXT, PICKLED_LONG, 1, 0},             /* LONG1 */
    ['X'] = {PUSH_TEXT, PICKLED_TEXT, 4, 0},              /* BINUNICODE */
    [0x8c] = {PUSH_TEXT, PICKLED_TEXT, 1, 0},             /* SHORT_BINUNICODE */
    ['U'] = {PUSH_TEXT, PICKLED_TEXT, 1, 0},              /* SHORT_BINSTRING */
    ['B'] = {PUSH_TEXT, PICKLED_TEXT, 4, 0},              /* BINBYTES */
    ['C'] = {PUSH_TEXT, PICKLED_TEXT, 1, 0},              /* SHORT_BINBYTES */
    [0x96] = {PUSH_TEXT, PICKLED_TEXT, 8, 0},             /* BYTEARRAY8 */
    ['c'] = {PUSH_GLOBAL, PICKLED_GLOBAL, 0, 0},          /* GLOBAL */
    [0x93] = {BUILD_FROM_STACK, PICKLED_GLOBAL, 0, 2},    /* STACK_GLOBAL */
    [0x85] = {BUILD_FROM_STACK, PICKLED_LIST, 0, 1},      /* TUPLE1 */
    [0x86] = {BUILD_FROM_STACK, PICKLED_LIST, 0, 2},      /* TUPLE2 */
    [0x87] = {BUILD_FROM_STACK, PICKLED_LIST, 0, 3},      /* TUPLE3 */
    ['t'] = {BUILD_FROM_STACK, PICKLED_LIST, 0, TO_MARK}, /* TUPLE */
    ['R'] = {BUILD_FROM_STACK, PICKLED_CALL, 0, 2},       /* REDUCE */
    [0x81] = {BUILD_FROM_STACK, PICKLED_CALL, 0, 2},      /* NEWOBJ */
    ['Q'] = {BUILD_FROM_STACK, PICKLED_PERSISTENT, 0, 1}, /* BINPERSID */
    ['a'] = {ADD_ITEMS, PICKLED_LIST, 0, 1},              /* APPEND */
    ['e'] = {ADD_ITEMS, PICKLED_LIST, 0, TO_MARK},        /* APPENDS */
    [0x90] = {ADD_ITEMS, PICKLED_LIST, 0, TO_MARK},       /* ADDITEMS */
    ['s'] = {ADD_ITEMS, PICKLED_DICT, 0, 2},              /* SETITEM */
    ['u'] = {ADD_ITEMS, PICKLED_DICT, 0, TO_MARK},        /* SETITEMS */
    ['b'] = {SET_STATE, PICKLED_CALL, 0, 1},              /* BUILD */
    ['q'] = {REMEMBER, 0, 1, 0},                          /* BINPUT */
    ['r'] = {REMEMBER, 0, 4, 0},                          /* LONG_BINPUT */
    [0x94] = {REMEMBER, 0, 0, 0},                         /* MEMOIZE */
    ['h'] = {RECALL, 0, 1, 0},                            /* BINGET */
    ['j'] = {RECALL, 0, 4, 0},                            /* LONG_BINGET */
};

struct machine {
    struct pickle *pickle;
    int (*check)(const struct pickled *global);
    const char *start, *at, *end;
    size_t values;
    struct pickled stack, memo; /* Lists. A mark on the stack is NULL. */
};

static int damaged(const struct machine *machine, const char *cause)
{
    return FAIL(EBADMSG, "a damaged pickle: %s, at byte %td of it", cause,
                machine->at - machine->start);
}

static const struct pickled none = {.kind = PICKLED_NONE};

static const struct pickled *nth(const struct pickled *list, size_t index)
{
    return index < list->count ? list->items[index] : &none;
}

static int append(struct pickled *list, struct pickled *item)
{
    if (!LIST_GROW(list->items, list->count))
        return FAIL_MEMORY();
    list->items[list->count++] = item;
    return 0;
}

static int append_all(struct pickled *list, struct pickled *const *items, size_t count)
{
    int status = 0;
    for (size_t i = 0; i < count && !status; i++)
        status = append(list, items[i]);
    return status;
}

static int take_bytes(struct machine *machine, uint64_t size, struct text *text)
{
    if (size > (uint64_t)(machine->end - machine->at))
        return damaged(machine, "it ends too soon");
    *text = (struct text){machine->at, size};
    machine->at += size;
    return 0;
}

static int take_line(struct machine *machine, struct text *text)
{
    const char *newline = memchr(machine->at, '\n', (size_t)(machine->end - machine->at));
    if (!newline)
        return damaged(machine, "it ends too soon");
    *text = (struct text){machine->at, (size_t)(newline - machine->at)};
    machine->at = newline + 1;
    return 0;
}

/* Takes values off the stack. They stay where they are until the next push. */
static int pop(struct machine *machine, unsigned taken, struct pickled *popped)
{
    struct pickled *stack = &machine->stack;
    const bool to_mark = taken == TO_MARK;
    size_t count = 0;
    while ((to_mark || count < taken) && count < stack->count &&
           stack->items[stack->count - count - 1])
        count++;
    if (to_mark ? count == stack->count : count < taken)
        return damaged(machine, "an instruction lacks its values");
    *popped = (struct pickled){.items = count ? stack->items + stack->count - count : NULL,
                               .count = count};
    stack->count -= count + to_mark;
    return 0;
}

static int64_t signed_number(struct text bytes)
{
    const uint64_t sign = bytes.length ? (uint64_t)1 << (8 * bytes.length - 1) : 0;
    return (int64_t)((little_endian(bytes.start, bytes.length) ^ sign) - sign);
}

static int fill_from_stack(const struct machine *machine, struct pickled *value,
                           const struct pickled *popped)
{
    if (value->kind == PICKLED_LIST)
        return append_all(value, popped->items, popped->count);
    const struct pickled *first = nth(popped, 0), *last = nth(popped, popped->count - 1);
    if (value->kind == PICKLED_GLOBAL) {
        value->module = first->text;
        value->name = last->text;
        return first->kind == PICKLED_TEXT && last->kind == PICKLED_TEXT
                   ? 0
                   : damaged(machine, "a global has no name");
    }
    value->callee = first;
    value->arguments = last;
    if (last->kind == PICKLED_LIST &&
        (value->kind != PICKLED_CALL || first->kind == PICKLED_GLOBAL))
        return 0;
    return damaged(machine, "a call lacks its function or its arguments");
}

static int fill(struct machine *machine, enum action action, struct text operand,
                const struct pickled *popped, struct pickled *value)
{
    uint64_t number = little_endian(operand.start, operand.length);
    int status = 0;
    if (action == BUILD_FROM_STACK) {
        status = fill_from_stack(machine, value, popped);
    } else if (action == PUSH_GLOBAL) {
        if (!(status = take_line(machine, &value->module)))
            status = take_line(machine, &value->name);
    } else if (action == PUSH_TEXT) {
        status = take_bytes(machine, number, &value->text);
        if (!status && value->kind == PICKLED_LONG && number <= sizeof value->integer) {
            value->kind = PICKLED_INTEGER;
            value->integer = signed_number(value->text);
        }
    } else if (value->kind == PICKLED_REAL) {
        number = __builtin_bswap64(number);
        memcpy(&value->real, &number, sizeof number);
    } else {
        value->integer = action == PUSH_SIGNED ? signed_number(operand)
                                               : (int64_t)number + (action == PUSH_TRUE);
    }
    return !status && value->kind == PICKLED_GLOBAL ? machine->check(value) : status;
}

static int push_new(struct machine *machine, const struct instruction *instruction,
                    struct text operand, const struct pickled *popped)
{
    if (++machine->values > MAX_VALUES)
        return FAIL(EFBIG, "the pickle has more than %d values", MAX_VALUES);
    struct pickled *value = malloc(sizeof *value);
    if (!value)
        return FAIL_MEMORY();
    *value = (struct pickled){.kind = instruction->kind, .older = machine->pickle->newest};
    machine->pickle->newest = value;
    const int status = fill(machine, instruction->action, operand, popped, value);
    return status ? status : append(&machine->stack, value);
}

/* The instructions that act on the value that is then on top of the stack. */
static int change_top(struct machine *machine, const struct instruction *instruction,
                      struct text operand, const struct pickled *popped)
{
    struct pickled *top = machine->stack.count ? machine->stack.items[machine->stack.count - 1] : 0;
    if (!top)
        return damaged(machine, "an instruction lacks its values");
    if (instruction->action == REMEMBER) {
        /* Picklers number what they remember in order, some from 1. */
        struct pickled *memo = &machine->memo;
        const uint64_t place =
            operand.length ? little_endian(operand.start, operand.length) : memo->count;
        if (place > memo->count + 1)
            return damaged(machine, "its memo has a gap");
        while (memo->count <= place)
            if (append(memo, NULL))
                return -ENOMEM;
        memo->items[place] = top;
        return 0;
    }
    const bool pairs = instruction->kind == PICKLED_DICT;
    if ((top->kind != instruction->kind && !(pairs && top->kind == PICKLED_CALL)) ||
        (pairs && popped->count % 2))
        return damaged(machine, "a value is given what it cannot hold");
    top->has_state |= instruction->action == SET_STATE;
    return instruction->action == SET_STATE ? 0 : append_all(top, popped->items, popped->count);
}

static int step(struct machine *machine)
{
    struct text code, operand;
    int status = take_bytes(machine, 1, &code);
    if (status)
        return status;
    const struct instruction *instruction = &instructions[(unsigned char)*code.start];
    struct pickled popped = {0};
    if ((status = take_bytes(machine, instruction->operand, &operand)) ||
        (status = pop(machine, instruction->taken, &popped)))
        return status;

    const uint64_t place = little_endian(operand.start, operand.length);
    switch (instruction->action) {
    case UNKNOWN:
        return FAIL(ENOTSUP, "the pickle has the instruction 0x%02x at byte %td, which is not read",
                    (unsigned char)*code.start, code.start - machine->start);
    case SKIP:
        return 0;
    case STOP:
        machine->pickle->root = nth(&popped, 0);
        return 0;
    case MARK:
        return append(&machine->stack, NULL);
    case RECALL:
        return place < machine->memo.count && machine->memo.items[place]
                   ? append(&machine->stack, machine->memo.items[place])
                   : damaged(machine, "its memo lacks a value");
    case ADD_ITEMS:
    case SET_STATE:
    case REMEMBER:
        return change_top(machine, instruction, operand, &popped);
    default:
        return push_new(machine, instruction, operand, &popped);
    }
}

int pickle_read(struct text bytes, int (*check)(const struct pickled *global),
                struct pickle *pickle)
{
    *pickle = (struct pickle){0};
    struct machine machine = {.pickle = pickle,
                              .check = check,
                              .start = bytes.start,
                              .at = bytes.start,
                              .end = bytes.start + bytes.length};
    int status = 0;
    while (!status && !pickle->root)
        status = step(&machine);
    free((void *)machine.stack.items);
    free((void *)machine.memo.items);
    return status;
}

void pickle_free(struct pickle *pickle)
{
    for (struct pickled *value; (value = pickle->newest); free(value)) {
        pickle->newest = value->older;
        free((void *)value->items);
    }
}

const struct pickled *pickled_item(const struct pickled *list, size_t index, enum pickled_kind kind)
{
    return nth(list, index)->kind == kind ? nth(list, index) : &none;
}
