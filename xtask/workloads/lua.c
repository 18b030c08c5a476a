// Runs scripts that exercise the interpreter, the compiler, the collector and the libraries.
#include "common.h"
#include "lauxlib.h"
#include "lualib.h"

static const char *const scripts[] = {
    "local function fib(n) return n < 2 and n or fib(n - 1) + fib(n - 2) end print(fib(24))",

    "local composite, count = {}, 0 for i = 2, 100000 do if not composite[i] then count = count + 1 "
    "for j = i * i, 100000, i do composite[j] = true end end end print(count)",

    "local inside = 0 for y = -1, 1, 0.04 do for x = -2, 1, 0.04 do local a, b, n = 0.0, 0.0, 0 "
    "while n < 60 and a * a + b * b < 4 do a, b, n = a * a - b * b + x, 2 * a * b + y, n + 1 end "
    "inside = inside + n // 60 end end print(inside, math.sqrt(inside), 2 ^ 0.5, -7.5 % 2, -7 // 2, 1 / 0)",

    "local function tree(d) return d == 0 and {} or {tree(d - 1), tree(d - 1)} end "
    "local function size(t) return t[1] and 1 + size(t[1]) + size(t[2]) or 1 end "
    "local total = 0 for _ = 1, 10 do total = total + size(tree(10)) end print(total)",

    "math.randomseed(7) local t, h = {}, 0 for i = 1, 6000 do t[i] = math.random(1 << 40) end "
    "table.sort(t, function(a, b) return a > b end) "
    "for _, v in ipairs(t) do h = (h << 5 | h >> 59) ~ v * 31 end print(h, math.ult(h, 1), math.mininteger // -1)",

    "local parts, seen = {}, {} for i = 1, 5000 do parts[i] = ('%s%x=%d'):format(('k'):rep(i % 4 + 1), i % 701, i) end "
    "local text = table.concat(parts, ' ') for k, v in text:gmatch('(%w+)=(%d+)') do seen[k] = (seen[k] or 0) + v end "
    "local sum = 0 for k, v in pairs(seen) do sum = sum + #k * v end "
    "print(sum, select(2, text:upper():reverse():gsub('%d%u', '<%0>')), utf8.len(utf8.char(955, 8364, 128512)), "
    "string.unpack('<i3 d z', string.pack('<i3 d z', -70000, 0.1, 'end')))",

    "local V = {} V.__index = V function V.new(x, y) return setmetatable({x = x, y = y}, V) end "
    "function V.__add(a, b) return V.new(a.x + b.x, a.y + b.y) end function V:dot(o) return self.x * o.x + self.y * o.y end "
    "local v = V.new(0, 0.5) for i = 1, 12000 do v = v + V.new(i % 7, 0.25) end print(v:dot(v))",

    "local next_value = coroutine.wrap(function() for i = 1, 8000 do coroutine.yield(i, i % 3) end end) local sum = 0 "
    "for _ = 1, 8000 do local ok, e = pcall(function(a, b) if b == 0 then error({a}) end return a // b end, next_value()) "
    "sum = sum + (ok and e or -e[1]) end print(sum, pcall(string.rep), load('x = = 1', '=bad'))",

    "local sum = 0 for i = 1, 600 do local f = load(('local a, t = ..., {n = %d, 1.5, \"s\"} for i = 1, 3 do "
    "if a > i and t.n ~= 2 then a = a + t.n * i else goto done end end ::done:: return a'):format(i)) "
    "sum = sum + load(string.dump(f))(i) end print(sum)",

    "local weak, closed = setmetatable({}, {__mode = 'k'}), 0 for i = 1, 3000 do weak[{}] = i "
    "local guard <close> = setmetatable({}, {__close = function() closed = closed + 1 end}) end "
    "collectgarbage('generational') collectgarbage() print(next(weak), closed)",
};

int main(void) {
  lua_State *lua = luaL_newstate();
  luaL_openlibs(lua);
  for (size_t i = 0; i < COUNT(scripts); i++) {
    if (luaL_dostring(lua, scripts[i])) {
      printf("script %zu: %s\n", i, lua_tostring(lua, -1));
      return 1;
    }
  }
  lua_close(lua);
}
