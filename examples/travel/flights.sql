CREATE TABLE seats (free int NOT NULL CHECK (free >= 0));
INSERT INTO seats VALUES (100);
CREATE TABLE bookings (trip int PRIMARY KEY);
