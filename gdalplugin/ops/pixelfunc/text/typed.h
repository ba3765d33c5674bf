/* Text as people type and paste it. Nothing here depends on the locale. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

/* A copy, for free(), in which each kind of blank is a space, typographic signs are ASCII, and no
 * blank ends the text. Every character keeps its place. NULL if out of memory. */
char *text_tidy(const char *text);

const char *text_skip_spaces(const char *text);

/* Whether `length` characters of `text` are `word`, in any letter case. */
bool text_is(const char *text, size_t length, const char *word);

/* The place of that word in a list such as "min, max", from 0; or -1. */
int text_find(const char *text, size_t length, const char *list);

/* The length of the name, made of letters, digits and underscores, that `text` starts with. */
size_t text_name_length(const char *text);

/* Reads an unsigned decimal number. Returns its length, or 0 if `text` does not start with one. */
size_t text_read_number(const char *text, double *value);

/* How much of `text` to quote in a message: not too much, and only whole characters. */
int text_quotable(const char *text, size_t length);
