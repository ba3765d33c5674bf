/* The text of the plugin's configuration options. job/options.c warns of wrong values. */
#pragma once

#include <stdbool.h>

enum { OPTION_TEXT_BYTES = 64 };

/* Without the blanks around it; empty if it is not set. False if it is too long to be right. */
bool option_text(const char *name, char text[OPTION_TEXT_BYTES]);

/* False, with *flag unchanged, unless the text is one of GDAL's words for yes or no. */
bool parse_flag(const char *text, bool *flag);

/* `otherwise` if the option is not set, or is wrong. */
bool option_flag(const char *name, bool otherwise);
