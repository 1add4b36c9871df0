/* Heat spreading over a square plate. */
#pragma once

enum {
    SIDE = 400
};

struct plate {
    double cells[SIDE][SIDE];
};

void diffuse(const struct plate *now, struct plate *next);
void radiate(struct plate *plate);
