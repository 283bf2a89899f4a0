// build: clang++-19 -g -O2 -pthread $SRC -o $OUT
// run: $OUT
// expect: proved:self-deadlock
// says: table_mutex_
// cause: A cache computes a missing value under its mutex, and the computation asks the cache for
//   another.
#include <cstdio>
#include <functional>
#include <map>
#include <memory>
#include <mutex>

namespace store {
template <class Key, class Value, class Table = std::map<Key, Value>> class Cache {
  Table table_;
  std::mutex table_mutex_;

public:
  template <class Compute> Value get(const Key &key, Compute &&compute) {
    std::scoped_lock hold(table_mutex_); // STUCK
    auto found = table_.find(key);
    return found != table_.end() ? found->second : table_[key] = compute(key);
  }
};
} // namespace store

int main() {
  auto cache = std::make_unique<store::Cache<int, long>>();
  std::function<long(int)> factorial = [&](int n) {
    return n < 2 ? 1 : n * cache->get(n - 1, factorial);
  };
  std::printf("%ld\n", factorial(5));
}
