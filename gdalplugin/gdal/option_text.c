#include "gdalplugin/gdal/option_text.h"

#include <ctype.h>
#include <string.h>

#include "gdalplugin/gdal/api.h"

bool option_text(const char *name, char text[OPTION_TEXT_BYTES])
{
    const char *value = gdal.CPLGetConfigOption(name, "");
    const char *begin = value + strspn(value, " \t");
    size_t length = strlen(begin);
    while (length > 0 && isspace((unsigned char)begin[length - 1]))
        length--;
    return snprintf(text, OPTION_TEXT_BYTES, "%.*s", (int)length, begin) < OPTION_TEXT_BYTES;
}

bool parse_flag(const char *text, bool *flag)
{
    const bool yes =
        EQUAL(text, "YES") || EQUAL(text, "ON") || EQUAL(text, "TRUE") || EQUAL(text, "1");
    if (!yes && gdal.CPLTestBoolean(text))
        return false;
    *flag = yes;
    return true;
}

bool option_flag(const char *name, bool otherwise)
{
    char text[OPTION_TEXT_BYTES];
    bool flag = otherwise;
    return option_text(name, text) && parse_flag(text, &flag) ? flag : otherwise;
}
