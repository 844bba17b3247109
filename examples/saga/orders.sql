-- For PostgreSQL. A seat that is "held" belongs to a saga that may yet turn back.
CREATE TABLE seats (
  seat    text PRIMARY KEY,
  price   numeric(10, 2) NOT NULL,
  state   text NOT NULL DEFAULT 'free' CHECK (state IN ('free', 'held', 'sold')),
  booking text
);
INSERT INTO seats (seat, price) VALUES ('7A', 120.50), ('7B', 980.00);
