#include "gdalplugin/ops/pixelfunc/text/arguments.h"

#include <math.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

#include "gdalplugin/ops/pixelfunc/text/typed.h"

static const char SEPARATORS[] = " ,;[](){}";

bool argument_fail(const Arguments *arguments, const char *name, const char *format, ...)
{
    char text[400];
    va_list values;
    va_start(values, format);
    (void)vsnprintf(text, sizeof text, format, values);
    va_end(values);
    return problem_set(arguments->problem, "%s: argument '%.*s' %s", arguments->function,
                       text_quotable(name, strlen(name)), name, text);
}

static const CPLXMLNode *find(const Arguments *arguments, const char *name)
{
    const CPLXMLNode *node = arguments->xml ? arguments->xml->psChild : NULL;
    while (node && (node->eType != CXT_Attribute || !text_is(name, strlen(name), node->pszValue)))
        node = node->psNext;
    return node;
}

bool arguments_known(const Arguments *arguments, const char *names)
{
    for (const CPLXMLNode *node = arguments->xml ? arguments->xml->psChild : NULL; node;
         node = node->psNext) {
        const char *name = node->pszValue;
        /* GDAL drops anything but attributes whenever it writes the VRT again. */
        if (node->eType == CXT_Element || node->eType == CXT_Text)
            return argument_fail(arguments, name,
                                 "must be an attribute: <PixelFunctionArguments name=\"value\"/>");
        if (node->eType != CXT_Attribute)
            continue;
        if (text_find(name, strlen(name), names) < 0)
            return argument_fail(arguments, name, "is unknown; %s%s",
                                 *names ? "the arguments are " : "there are no arguments", names);
        if (find(arguments, name) != node)
            return argument_fail(arguments, name, "is given twice");
    }
    return true;
}

const char *argument_text(const Arguments *arguments, const char *name)
{
    const CPLXMLNode *node = find(arguments, name);
    const char *text = node && node->psChild ? node->psChild->pszValue : "";
    return *text ? text : NULL;
}

bool argument_require(const Arguments *arguments, const char *name, const char *hint)
{
    return argument_text(arguments, name) ||
           argument_fail(arguments, name, "is missing; give %s", hint);
}

/* For free(). NULL if the argument is absent. */
static char *tidy_value(const Arguments *arguments, const char *name)
{
    const char *text = argument_text(arguments, name);
    char *tidy = text ? text_tidy(text) : NULL;
    if (text && !tidy)
        problem_out_of_memory(arguments->problem);
    return tidy;
}

static void fail_value(const Arguments *arguments, const char *name, const char *value,
                       const char *wanted)
{
    value = text_skip_spaces(value);
    argument_fail(arguments, name, "is '%.*s', but must be %s", text_quotable(value, strlen(value)),
                  value, wanted);
}

/* Returns the end of the finite number or fraction at `text`, or NULL. */
static const char *read_signed(const char *text, double *value)
{
    const double sign = *text == '-' ? -1 : 1;
    text += *text == '-' || *text == '+';
    size_t length = text_read_number(text, value);
    const char *after = text_skip_spaces(text + length);
    if (length && *after == '/') {
        double divisor = 0;
        text = text_skip_spaces(after + 1);
        length = text_read_number(text, &divisor);
        *value = divisor > 0 ? *value / divisor : (double)NAN;
    }
    *value *= sign;
    return length && isfinite(*value) ? text + length : NULL;
}

double argument_number(const Arguments *arguments, const char *name, double fallback)
{
    char *text = tidy_value(arguments, name);
    if (!text)
        return fallback;
    double value = 0;
    const char *end = read_signed(text_skip_spaces(text), &value);
    if (!end || *end) {
        fail_value(arguments, name, text,
                   strchr(text, ',') ? "one number, with a decimal point and no comma"
                                     : "a finite number");
        value = fallback;
    }
    free(text);
    return value;
}

static int read_whole(const Arguments *arguments, const char *name, int fallback, int low, int high,
                      bool is_size)
{
    char *text = tidy_value(arguments, name);
    if (!text)
        return fallback;
    double value = 0;
    const char *end = read_signed(text_skip_spaces(text), &value);
    double height = value;
    if (is_size && end && *end && strchr("xX*", *text_skip_spaces(end)))
        end = read_signed(text_skip_spaces(text_skip_spaces(end) + 1), &height);
    if (!end || *end || height != value || value != floor(value) || value < low || value > high ||
        (is_size && fmod(value, 2) == 0)) {
        char wanted[80];
        (void)snprintf(wanted, sizeof wanted, "%s number from %d to %d",
                       is_size ? "one odd" : "a whole", low, high);
        fail_value(arguments, name, text, wanted);
        value = fallback;
    }
    free(text);
    return (int)value;
}

int argument_integer(const Arguments *arguments, const char *name, int fallback, int low, int high)
{
    return read_whole(arguments, name, fallback, low, high, false);
}

int argument_size(const Arguments *arguments, const char *name, int fallback, int low, int high)
{
    return read_whole(arguments, name, fallback, low, high, true);
}

int argument_choice(const Arguments *arguments, const char *name, const char *choices, int fallback)
{
    char *text = tidy_value(arguments, name);
    if (!text)
        return fallback;
    const char *word = text_skip_spaces(text);
    const int place = text_find(word, strlen(word), choices);
    if (place < 0) {
        char wanted[200];
        (void)snprintf(wanted, sizeof wanted, "one of %s", choices);
        fail_value(arguments, name, text, wanted);
    }
    free(text);
    return place < 0 ? fallback : place;
}

bool argument_flag(const Arguments *arguments, const char *name, bool fallback)
{
    return argument_choice(arguments, name, "yes, no, true, false, on, off, 1, 0", !fallback) % 2 ==
           0;
}

/* "0,5 0,5" could be two numbers or four. */
static bool may_have_decimal_commas(const char *text)
{
    int groups = 0;
    bool any_comma = false;
    for (text += strspn(text, SEPARATORS); *text; text += strspn(text, SEPARATORS)) {
        const size_t length = strcspn(text, " ;[](){}");
        int commas = 0;
        for (size_t i = 0; i < length; i++)
            commas += text[i] == ',';
        if (commas > 1 || text[length - 1] == ',' || memchr(text, '.', length))
            return false;
        any_comma |= commas > 0;
        groups++;
        text += length;
    }
    return any_comma && groups > 1;
}

static int read_list(const Arguments *arguments, const char *name, const char *text,
                     double *numbers, int most)
{
    if (may_have_decimal_commas(text))
        return argument_fail(arguments, name, "seems to have decimal commas; write 0.5, not 0,5");
    int count = 0;
    for (text += strspn(text, SEPARATORS); *text; text += strspn(text, SEPARATORS)) {
        if (count == most)
            return argument_fail(arguments, name, "has more than %d numbers", most);
        const char *end = read_signed(text, &numbers[count++]);
        if (!end || !strchr(SEPARATORS, *end))
            return argument_fail(arguments, name,
                                 "has '%.*s' as item %d, but needs a finite number",
                                 text_quotable(text, strcspn(text, SEPARATORS)), text, count);
        text = end;
    }
    return count ? count : argument_fail(arguments, name, "has no numbers");
}

int argument_numbers(const Arguments *arguments, const char *name, double *numbers, int most)
{
    char *text = tidy_value(arguments, name);
    const int count = text ? read_list(arguments, name, text, numbers, most) : 0;
    free(text);
    return count;
}
