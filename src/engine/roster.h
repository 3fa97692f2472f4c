#pragma once

#include <list>

namespace tokenmill {

// Items in the order that they joined. Each brings its own place, so joining and leaving take
// constant time and no memory.
template <class Item>
class Roster {
 public:
  class Place {
   public:
    explicit Place(Item* item) : vacant_{item}, node_(vacant_.begin()) {}
    Place(const Place&) = delete;
    Place& operator=(const Place&) = delete;

   private:
    friend class Roster;

    std::list<Item*> vacant_;  // holds the node while the roster does not
    std::list<Item*>::iterator node_;
  };

  // One that has joined already keeps its turn.
  void join(Place& place) noexcept { items_.splice(items_.end(), place.vacant_); }

  void leave(Place& place) noexcept {
    if (place.vacant_.empty()) place.vacant_.splice(place.vacant_.end(), items_, place.node_);
  }

  const std::list<Item*>& items() const { return items_; }

 private:
  std::list<Item*> items_;
};

}  // namespace tokenmill
