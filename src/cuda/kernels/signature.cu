/* Stands before a user's source, and lets the compiler describe the parameters of the kernel there. */

struct __half;
struct __nv_bfloat16;

namespace tycho_signature {

/* `kind` is as in ty_dtype_traits, or 0 for a type that is no dtype. */
struct parameter {
  int kind, size, is_pointer, is_const;
};

template <class Type> struct kind_of { static constexpr int kind = 0, size = sizeof(Type); };

#define TYCHO_KIND(Type, letter, bytes)                                                                                \
  template <> struct kind_of<Type> { static constexpr int kind = letter, size = bytes; }
#define TYCHO_INTEGER(Type)                                                                                            \
  TYCHO_KIND(signed Type, 'i', sizeof(Type));                                                                          \
  TYCHO_KIND(unsigned Type, 'u', sizeof(Type))
TYCHO_KIND(void, 0, 0);
TYCHO_KIND(bool, 'b', 1);
TYCHO_KIND(char, char(-1) < 0 ? 'i' : 'u', 1);
TYCHO_INTEGER(char);
TYCHO_INTEGER(short);
TYCHO_INTEGER(int);
TYCHO_INTEGER(long);
TYCHO_INTEGER(long long);
TYCHO_KIND(__half, 'f', 2);
TYCHO_KIND(__nv_bfloat16, 'B', 2);
TYCHO_KIND(float, 'f', 4);
TYCHO_KIND(double, 'f', 8);
#undef TYCHO_INTEGER
#undef TYCHO_KIND

template <class Type, int POINTER = 0, int CONST = 0> struct described {
  static constexpr parameter value = {kind_of<Type>::kind, kind_of<Type>::size, POINTER, CONST};
};
template <class Type> struct described<Type *> : described<Type, 1> {};
template <class Type> struct described<Type *__restrict__> : described<Type *> {};
template <class Type> struct described<const Type, 1> : described<Type, 1, 1> {};
template <class Type, int CONST> struct described<volatile Type, 1, CONST> : described<Type, 1, CONST> {};
template <class Type> struct described<const volatile Type, 1> : described<Type, 1, 1> {};

/* The first entry holds the count as its size. */
template <class Kernel> struct of;
template <class... Types> struct of<void (*)(Types...)> {
  parameter entries[1 + sizeof...(Types)] = {{0, sizeof...(Types)}, described<Types>::value...};
};

} // namespace tycho_signature
