# Meeting rooms, heated only while someone is in them.
models:
  room:
    preset: room_occupancy
