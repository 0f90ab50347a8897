#pragma once
typedef struct { int unused; } ShmWriter;
