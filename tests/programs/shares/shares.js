// Three functions make 60%, 30% and 10% of the writes.
const fs = require("fs");

function large() {
  for (let i = 0; i < 60; i++) fs.writeSync(1, "x");
}

function medium() {
  for (let i = 0; i < 30; i++) fs.writeSync(1, "x");
}

function small() {
  for (let i = 0; i < 10; i++) fs.writeSync(1, "x");
}

for (let round = 0; round < 100; round++) {
  large();
  medium();
  small();
}
