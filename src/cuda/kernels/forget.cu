/* Lets the formulas be read again, for another ELEMENT. */

#undef TY_FORMULAS_ELEMENT_H
#undef TY_FORMULAS_ARITHMETIC_H
#undef TY_FORMULAS_SPECIAL_H
#undef ELEMENT
#undef T_HIGHEST
#undef T_LOWEST
#undef FROM_INTEGER
#undef FROM_REAL
