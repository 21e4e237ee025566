# Sets PLUGINS, the libraries that are opened on first use, and PLUGIN_DIR, which has them under private names.
set(adbc_version 1.13.0)
set(PLUGIN_DIR ${PROJECT_BINARY_DIR}/plugins)
if(NOT EXISTS ${PLUGIN_DIR}/wheels/adbc_driver_sqlite-${adbc_version}.dist-info)
  file(REMOVE_RECURSE ${PLUGIN_DIR})
endif()
file(MAKE_DIRECTORY ${PLUGIN_DIR})

find_library(duckdb_LIBRARY duckdb REQUIRED)
set(PLUGINS ${PLUGIN_DIR}/ll_duckdb.so)
file(CREATE_LINK ${duckdb_LIBRARY} ${PLUGINS} SYMBOLIC)

# MySQL's default way to sign in.
cmake_path(REPLACE_FILENAME mariadb_LIBRARY plugin/caching_sha2_password.so OUTPUT_VARIABLE mysql_sign_in)
file(CREATE_LINK ${mysql_sign_in} ${PLUGIN_DIR}/ll_caching_sha2_password.so SYMBOLIC)
list(APPEND PLUGINS ${PLUGIN_DIR}/ll_caching_sha2_password.so)

# These come from their makers' wheels, as conda-forge's builds are years older.
foreach(driver adbc_driver_postgresql adbc_driver_sqlite)
  set(plugin ${PLUGIN_DIR}/ll_${driver}.so)
  if(NOT EXISTS ${plugin})
    execute_process(COMMAND ${Python_EXECUTABLE} -m pip install --quiet --disable-pip-version-check --no-deps --upgrade
                            --root-user-action ignore --only-binary :all: --target ${PLUGIN_DIR}/wheels
                            ${driver}==${adbc_version}
                    COMMAND_ERROR_IS_FATAL ANY)
    file(RENAME ${PLUGIN_DIR}/wheels/${driver}/lib${driver}.so ${plugin})
  endif()
  list(APPEND PLUGINS ${plugin})
endforeach()
