# Sets ADBC_DRIVER_DIR, which holds the drivers for PostgreSQL and SQLite. They come from their makers' wheels, as
# conda-forge's builds are years older.
set(version 1.13.0)
set(ADBC_DRIVER_DIR ${PROJECT_BINARY_DIR}/adbc-${version})
find_package(Python 3.12 REQUIRED COMPONENTS Interpreter)
foreach(driver adbc_driver_postgresql adbc_driver_sqlite)
  if(NOT EXISTS ${ADBC_DRIVER_DIR}/lib${driver}.so)
    set(unpacked ${ADBC_DRIVER_DIR}/unpacked)
    execute_process(COMMAND ${Python_EXECUTABLE} -m pip install --quiet --disable-pip-version-check --no-deps
                            --root-user-action ignore --only-binary :all: --target ${unpacked} ${driver}==${version}
                    COMMAND_ERROR_IS_FATAL ANY)
    file(RENAME ${unpacked}/${driver}/lib${driver}.so ${ADBC_DRIVER_DIR}/lib${driver}.so)
    file(REMOVE_RECURSE ${unpacked})
  endif()
endforeach()
