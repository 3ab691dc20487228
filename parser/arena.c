#include "arena.h"

#include <locale.h>
#include <stdlib.h>
#include <string.h>

/* Under AddressSanitizer every allocation gets a block of its own, so that overruns show. */
#if defined(__SANITIZE_ADDRESS__) || defined(DC_FUZZING)
enum { BLOCK_BYTES = 0, ALIGNMENT = 1 };
#else
enum { BLOCK_BYTES = 64 << 10, ALIGNMENT = 8 };
#endif

typedef struct dc_arena_block {
    struct dc_arena_block *next;
    size_t used, size;
    char bytes[];
} block;

void *dc_allocate(dc_arena *arena, size_t count, size_t size) {
    size_t bytes = (count * size + ALIGNMENT - 1) / ALIGNMENT * ALIGNMENT;
    block *top = arena->blocks;
    if (!top || top->size - top->used < bytes) {
        size_t room = bytes > BLOCK_BYTES ? bytes : BLOCK_BYTES;
        top = calloc(1, sizeof *top + room);
        if (!top) longjmp(*arena->out_of_memory, 1);
        top->next = arena->blocks;
        top->size = room;
        arena->blocks = top;
    }
    top->used += bytes;
    return top->bytes + top->used - bytes;
}

char *dc_copy_text(dc_arena *arena, const char *text, size_t size) {
    char *copy = dc_allocate(arena, size + 1, 1);
    return size ? memcpy(copy, text, size) : copy;
}

char *dc_vformat(dc_arena *arena, const char *format, va_list args) {
    va_list again;
    va_copy(again, args);
    size_t size = (size_t)vsnprintf(NULL, 0, format, again) + 1;
    va_end(again);
    char *text = dc_allocate(arena, size, 1);
    vsnprintf(text, size, format, args);
    return text;
}

char *dc_format(dc_arena *arena, const char *format, ...) {
    va_list args;
    va_start(args, format);
    char *text = dc_vformat(arena, format, args);
    va_end(args);
    return text;
}

void dc_arena_free(dc_arena *arena) {
    for (block *next; arena->blocks; arena->blocks = next) {
        next = arena->blocks->next;
        free(arena->blocks);
    }
}

static dc_status run_or_jump(dc_arena *arena, dc_status (*work)(void *), void *context) {
    jmp_buf out_of_memory;
    arena->out_of_memory = &out_of_memory;
    volatile dc_status status = DC_NO_MEMORY;
    if (setjmp(out_of_memory) == 0) status = work(context);
    arena->out_of_memory = NULL;
    return status;
}

dc_status dc_arena_run(dc_arena *arena, dc_status (*work)(void *), void *context) {
    locale_t plain = newlocale(LC_ALL_MASK, "C", (locale_t)0);
    if (!plain) return DC_NO_MEMORY;
    locale_t before = uselocale(plain);
    dc_status status = run_or_jump(arena, work, context);
    uselocale(before);
    freelocale(plain);
    return status;
}
