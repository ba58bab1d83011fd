// Stands in for src/models/families.inc in the programs of this folder.
MELISMA_FAMILY(toy)
#include "../../../src/models/families.inc"
