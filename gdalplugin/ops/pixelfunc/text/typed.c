#include "gdalplugin/ops/pixelfunc/text/typed.h"

#include <stdlib.h>
#include <string.h>

#include "gdalplugin/gdal/api.h"
#include "gdalplugin/support/system.h"

enum { LONGEST_QUOTE = 40, LONGEST_NUMBER = 400 };

static const struct {
    const char *typed;
    char plain;
} LOOKALIKES[] = {
    {"\t", ' '},     {"\n", ' '},     {"\r", ' '},     {"\u00a0", ' '}, {"\u2009", ' '},
    {"\u200b", ' '}, {"\u202f", ' '}, {"\u3000", ' '}, {"\ufeff", ' '}, {"\u2212", '-'},
    {"\u2013", '-'}, {"\u00d7", '*'}, {"\u00f7", '/'},
};

static char take_character(const char **text)
{
    for (int i = 0; i < COUNT_OF(LOOKALIKES); i++) {
        const char *typed = LOOKALIKES[i].typed;
        if (**text == *typed && strncmp(*text, typed, strlen(typed)) == 0) {
            *text += strlen(typed);
            return LOOKALIKES[i].plain;
        }
    }
    return *(*text)++;
}

char *text_tidy(const char *text)
{
    char *tidy = calloc(strlen(text) + 1, 1);
    if (!tidy)
        return NULL;
    size_t length = 0;
    while (*text)
        tidy[length++] = take_character(&text);
    while (length && tidy[length - 1] == ' ')
        tidy[--length] = '\0';
    return tidy;
}

const char *text_skip_spaces(const char *text)
{
    return text + strspn(text, " ");
}

static int lower_case(int character)
{
    return character >= 'A' && character <= 'Z' ? character - 'A' + 'a' : character;
}

static bool same_letters(const char *a, const char *b, size_t length)
{
    size_t same = 0;
    while (same < length && lower_case(a[same]) == lower_case(b[same]))
        same++;
    return same == length;
}

bool text_is(const char *text, size_t length, const char *word)
{
    return strlen(word) == length && same_letters(text, word, length);
}

int text_find(const char *text, size_t length, const char *list)
{
    for (int place = 0; *list; place++) {
        const size_t word = strcspn(list, ",");
        if (word == length && same_letters(text, list, length))
            return place;
        list += word + strspn(list + word, ", ");
    }
    return -1;
}

static size_t count_digits(const char *text)
{
    return strspn(text, "0123456789");
}

size_t text_name_length(const char *text)
{
    return count_digits(text)
               ? 0
               : strspn(text, "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ_0123456789");
}

size_t text_read_number(const char *text, double *value)
{
    size_t length = count_digits(text);
    if (text[length] == '.' && (length || count_digits(text + 1)))
        length += 1 + count_digits(text + length + 1);
    if (length && lower_case(text[length]) == 'e') {
        const size_t first = length + (text[length + 1] == '+' || text[length + 1] == '-' ? 2 : 1);
        if (count_digits(text + first))
            length = first + count_digits(text + first);
    }
    if (length == 0 || length > LONGEST_NUMBER)
        return 0;
    /* The copy keeps CPLStrtod from reading on, into hexadecimal for one. */
    char number[LONGEST_NUMBER + 1];
    memcpy(number, text, length);
    number[length] = '\0';
    *value = gdal.CPLStrtod(number, NULL);
    return length;
}

int text_quotable(const char *text, size_t length)
{
    if (length <= LONGEST_QUOTE)
        return (int)length;
    int end = LONGEST_QUOTE;
    while (end && (text[end] & 0xc0) == 0x80)
        end--;
    return end;
}
