/* A library that comes without source, and whose function has the name of a compiler's built-in. */
static long history;
void trap(int value) { history = (history * 31 + value) % 1000003; }
long trapped(void) {
    long found = history;
    history = 0;
    return found;
}
