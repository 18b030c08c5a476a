// Symbols that are named like registers stay symbols in assembly text.
#define NAMED(name) \
  __attribute__((weak)) int name(void) { return sizeof #name; }

NAMED(x0)
NAMED(W3)
NAMED(sp)
NAMED(fp)
NAMED(xzr)
NAMED(nzcv)
NAMED(z31)
int d0 = 1, v1 = 2;

int main(void) { return x0() + W3() + sp() + fp() + xzr() + nzcv() + z31() + d0 + v1 != 28; }
