// Runs a script with calls, objects, strings, sorting, big integers, regular expressions and exceptions.
#include "common.h"
#include "quickjs.h"

static const char script[] =
    "const fib = n => n < 2 ? n : fib(n - 1) + fib(n - 2);"
    "let seed = 1; const random = () => seed = seed * 48271 % 2147483647;"
    "class Point { constructor(x, y) { this.x = x; this.y = y } get size() { return Math.hypot(this.x, this.y) } }"
    "const points = Array.from({length: 4000}, () => new Point(random() % 1000, random() / 1e6));"
    "points.sort((a, b) => a.size - b.size);"
    "const text = JSON.stringify(points), digits = new Map;"
    "for (const [word] of text.slice(0, 40000).matchAll(/\\d{3}/g)) digits.set(word, (digits.get(word) ?? 0) + 1);"
    "let big = 1n; for (let i = 1n; i < 400n; i++) big *= i;"
    "function* sieve(n) { const out = new Uint8Array(n);"
    "  for (let i = 2; i < n; i++) if (!out[i]) { yield i; for (let j = i * i; j < n; j += i) out[j] = 1 } }"
    "let caught = 0; for (let i = 0; i < 500; i++) try { null[i] } catch { caught++ }"
    "[fib(23), JSON.parse(text)[99].y, digits.size, big % 1000000007n, [...sieve(60000)].length, caught].join(' ')";

int main(void) {
  JSContext *context = JS_NewContext(JS_NewRuntime());
  JSValue result = JS_Eval(context, script, sizeof script - 1, "script", JS_EVAL_TYPE_GLOBAL);
  CHECK(!JS_IsException(result));
  puts(JS_ToCString(context, result));
}
