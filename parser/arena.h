/* Memory that is freed all at once. Running out jumps to `out_of_memory`, so that no caller has to check. */
#ifndef DC_PARSER_ARENA_H
#define DC_PARSER_ARENA_H

#include <darkconv/diagnostics.h>

#include <setjmp.h>
#include <stdarg.h>

#define DC_COUNT(array) ((int)(sizeof(array) / sizeof *(array)))

typedef struct dc_arena {
    struct dc_arena_block *blocks;
    jmp_buf *out_of_memory;
} dc_arena;

void *dc_allocate(dc_arena *arena, size_t count, size_t size); /* zeroed */
char *dc_copy_text(dc_arena *arena, const char *text, size_t size);
char *dc_format(dc_arena *arena, const char *format, ...) DC_PRINTF(2);
char *dc_vformat(dc_arena *arena, const char *format, va_list args) __attribute__((format(printf, 2, 0)));
void dc_arena_free(dc_arena *arena);

/* Runs `work` in the C locale, whatever the host program has set. DC_NO_MEMORY if the arena runs out on the way. */
dc_status dc_arena_run(dc_arena *arena, dc_status (*work)(void *), void *context);

#endif
