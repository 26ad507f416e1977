// Copies one file to another, with no thought for where it starts. With no arguments it uses paths
// of its own, and with one it crashes. Under MOVE it first changes to $PWD.

#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

static int copy(const char *from, const char *to) {
    FILE *source = fopen(from, "r");
    FILE *target = source ? fopen(to, "w") : NULL;
    if (!target) {
        perror(source ? to : from);
        return 7;
    }
    for (int byte = getc(source); byte != EOF; byte = getc(source)) {
        putc(byte, target);
    }
    return fclose(target);
}

__attribute__((noinline)) static void give_up(void) { abort(); }

int main(int count, char **arguments) {
    if (getenv("MOVE") && chdir(getenv("PWD"))) {
        return 8;
    }
    if (count == 2) {
        give_up();
    }
    return count == 1 ? copy("lib/own", "/tmp/own") : copy(arguments[1], arguments[2]);
}
