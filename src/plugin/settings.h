/* The DARKCONV* environment variables, for the plugin and the command. An empty value counts as unset. */
#ifndef DC_PLUGIN_SETTINGS_H
#define DC_PLUGIN_SETTINGS_H

#include <stdbool.h>

/* Whether the variable has this value, in either case. */
bool dc_setting_is(const char *name, const char *value);

/* Reports on stderr each unknown name and each value that its variable does not take. False if there is such a value.
 */
bool dc_settings_check(void);

#endif
