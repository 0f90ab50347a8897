/* The passive-target locks of a window that is on_node. Those that wait hold no lock of the library. */
#pragma once

#include "src/rma/window.h"

void node_lock(Win *win, Control *control, bool exclusive);
void node_unlock(const Win *win, Control *control, bool exclusive);

/* Every rank's, shared. */
void node_lock_all(Win *win);
void node_unlock_all(Win *win);
