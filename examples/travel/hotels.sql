CREATE TABLE rooms (free int NOT NULL CHECK (free >= 0));
INSERT INTO rooms VALUES (100);
CREATE TABLE bookings (trip int PRIMARY KEY);
