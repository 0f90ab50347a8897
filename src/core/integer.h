/* The integers that stand for handles. object.h declares the conversions. */
#pragma once

void integer_release(int integer);
